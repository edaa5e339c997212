package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.dump.CodeLog;
import opjvm.dump.ThreadNote;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;

/** The threads in the code log. */
class ThreadLogIT {
    private static final String PREFIX = "a-crew-member-that-is-";

    private final Path folder = Scratch.folder("threads");

    @Test
    void anAttachListsEachThreadOnceAndThenOnlyWhatChanges() {
        try (Jvm jvm = Attach.expectedBy(Launch.of("probe.Crew").flags("-Xcheck:jni").unattached()).start()) {
            jvm.tell("idle 2000");
            Attach.agent(jvm, "output=codelog", "dir=" + folder);
            jvm.tell("brief 5");
            jvm.tell("rename-idle 7");
            Await.until(() -> !named(jvm, "renamed").isEmpty(), () -> "the rename");

            List<ThreadNote> idle = named(jvm, "idle-");
            assertEquals(2000, idle.size());
            assertEquals(2000, idle.stream().map(ThreadNote::tid).distinct().count());
            for (ThreadNote note : idle) {
                Expect.atLeast(100_000, note.stackSize(), "the size of a stack");
                assertTrue(Files.exists(Path.of("/proc/" + note.pid() + "/task/" + note.tid())));
            }
            assertEquals(Expect.only(idle.stream().filter(it -> it.name().endsWith("-7")).toList()).tid(),
                    Expect.only(named(jvm, "renamed")).tid());
            assertEquals(List.of(false, true), named(jvm, "brief-").stream().map(ThreadNote::ended).limit(2).toList());
            assertEquals(20, named(jvm, "brief-").size());

            // A second log starts afresh.
            Attach.agent(jvm, "stop");
            Io.call(() -> Files.deleteIfExists(log(jvm)));
            Attach.agent(jvm, "output=codelog", "dir=" + folder);
            Result result = jvm.finish().result().succeeded();
            assertEquals(List.of(1999, 1), List.of(named(jvm, "idle-").size(), named(jvm, "renamed").size()));
            // JDK 8's launcher sets -Xcheck:jni off by itself, before main.
            assertEquals(List.of("ready", "done idle 2000", "done brief 5", "done rename-idle 7"),
                    result.stdout().lines().dropWhile(line -> !line.equals("ready")).toList());
            assertEquals("", result.stderr());
        }
    }

    @Test
    void virtualThreadsAreNotLogged() {
        Jdk.assumeAtLeast(21, "a virtual thread");
        try (Jvm jvm = Launch.of("probe.Crew").options("output=codelog", "dir=" + folder).start()) {
            jvm.tell("virtual 200");
            jvm.finish().result().succeeded();
            Expect.none(named(jvm, "virtual"), "virtual threads");
            Expect.none(notes(jvm).stream().filter(note -> note.name().isEmpty()).toList(), "nameless threads");
            assertTrue(notes(jvm).stream().anyMatch(note -> note.name().equals("ForkJoinPool-1-worker-1")));
        }
    }

    private Path log(Jvm jvm) {
        return folder.resolve("code-" + jvm.pid() + ".log");
    }

    private List<ThreadNote> notes(Jvm jvm) {
        return ThreadNote.in(CodeLog.parse(Io.bytes(log(jvm))));
    }

    private List<ThreadNote> named(Jvm jvm, String start) {
        return notes(jvm).stream().filter(note -> note.name().startsWith(PREFIX + start)).toList();
    }
}
