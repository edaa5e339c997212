package opjvm.dump;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** perf's jitdump, read without the product's code. {@code whole} is the offset behind the last whole record. */
public record Jitdump(int pid, List<Load> loads, boolean closed, int whole) {
    private static final int HEADER = 40;
    private static final int PREFIX = 16;

    public record Load(long time, long index, Region region) {}

    /** Fails the test if the bytes are unsound, a torn last record aside. */
    public static Jitdump parse(byte[] bytes) {
        ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
        assertEquals(List.of(0x4A695444, 1, HEADER), List.of(file.getInt(0), file.getInt(4), file.getInt(8)));
        assertEquals(0, file.getLong(32), "flags");
        int pid = file.getInt(20);
        List<Load> loads = new ArrayList<>();
        Set<Long> indexes = new HashSet<>();
        List<Line> lines = null;
        boolean closed = false;
        int at = HEADER;
        for (int size; bytes.length - at >= PREFIX && (size = file.getInt(at + 4)) <= bytes.length - at; at += size) {
            assertFalse(closed, "a record after the close");
            ByteBuffer body = file.slice(at + PREFIX, size - PREFIX).order(ByteOrder.nativeOrder());
            switch (file.getInt(at)) {
                case 0 -> {
                    Load load = load(body, pid, file.getLong(at + 8), lines == null ? List.of() : lines);
                    assertTrue(indexes.add(load.index), "a code index is used twice");
                    assertTrue(loads.isEmpty() || loads.get(loads.size() - 1).time < load.time, "time runs back");
                    loads.add(load);
                    lines = null;
                }
                case 2 -> {
                    assertNull(lines, "lines without a load");
                    lines = lines(body);
                }
                case 3 -> {
                    assertNull(lines, "lines without a load");
                    closed = true;
                }
                case 4 -> assertTrue(body.getLong() <= body.remaining() - 16, "unwind data beyond its record");
                default -> throw new AssertionError("record type " + file.getInt(at) + " at " + at);
            }
        }
        return new Jitdump(pid, loads, closed, at);
    }

    public List<Region> regions() {
        return loads.stream().map(Load::region).toList();
    }

    public Load last(String name) {
        return loads.stream().filter(load -> load.region.name().equals(name)).reduce((earlier, later) -> later)
                .orElseThrow(() -> new AssertionError("no load of " + name));
    }

    private static Load load(ByteBuffer body, int pid, long time, List<Line> lines) {
        assertEquals(pid, body.getInt());
        body.getInt();
        long start = body.getLong();
        assertEquals(start, body.getLong(), "the code's address");
        long size = body.getLong();
        long index = body.getLong();
        String name = string(body);
        assertEquals(size, body.remaining(), "perf takes a record's last bytes for the code");
        byte[] code = new byte[body.remaining()];
        body.get(code);
        if (!lines.isEmpty()) {
            assertEquals(start, lines.get(0).address(), name);
            assertEquals(start + size, lines.get(lines.size() - 1).address(), name);
        }
        return new Load(time, index, new Region(name, start, size, code, lines));
    }

    private static List<Line> lines(ByteBuffer body) {
        body.getLong();
        List<Line> lines = new ArrayList<>();
        for (long left = body.getLong(); left > 0; left--) {
            long address = body.getLong();
            int number = body.getInt();
            body.getInt();
            assertTrue(lines.isEmpty() || lines.get(lines.size() - 1).address() < address, "lines out of order");
            lines.add(new Line(address, string(body), number));
        }
        return lines;
    }

    static String string(ByteBuffer body) {
        int start = body.position();
        int length = 0;
        while (body.get() != 0) {
            length++;
        }
        return PerfMap.strictText(body.slice(start, length));
    }
}
