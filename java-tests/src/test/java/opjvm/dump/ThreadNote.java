package opjvm.dump;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.util.List;

/** A thread's record in the code log, read by docs/formats.md alone. */
public record ThreadNote(long stackSize, int pid, int tid, boolean ended, String name) {
    private static final int TYPE = 7;

    public static List<ThreadNote> in(CodeLog log) {
        return log.notes().stream().filter(note -> note.type() == TYPE).map(note -> read(note.fields())).toList();
    }

    private static ThreadNote read(ByteBuffer shared) {
        ByteBuffer body = shared.duplicate().order(shared.order());
        long stackStart = body.getLong();
        long stackSize = body.getLong() - stackStart;
        long since = body.getLong();
        long checked = body.getLong();
        assertTrue(since <= checked && checked <= body.getLong(), "a thread's times run back");
        ThreadNote note = new ThreadNote(
                stackSize, CodeLog.number(body), CodeLog.number(body), CodeLog.number(body) != 0, CodeLog.text(body));
        assertEquals(0, body.remaining(), "bytes left in a thread's record");
        return note;
    }
}
