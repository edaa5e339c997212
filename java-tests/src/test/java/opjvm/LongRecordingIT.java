package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Samples;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Profiling;
import opjvm.harness.Profiling.Profile;
import opjvm.harness.Recorder;
import org.junit.jupiter.api.Test;

/** A recording that has seen far more classes die than live. */
@OnOneJdk
class LongRecordingIT {
    private static final long MIB = 1 << 20;
    /** What stays whole, what may be unread, and the last write. */
    private static final long MAX_ROOM = (64 + 16 + 2) * MIB;

    @Test
    void itsLogIsBoundedEvenWhileItIsStoppedAndBothItAndALaterRecordingHaveTrueNames() {
        Recorder first = Recorder.withTimer();
        Recorder second = Recorder.withTimer();
        String stdout;
        try (Child jvm = Command.of(Launch.of("probe.Generations", "unload", Profiling.UNTIL_KILLED, 8).unattached()
                .flags("-Xint").words()).start()) {
            RecordPidIT.awaitCpuTime(jvm.pid());
            try (Child record = first.record("--pid", jvm.pid()).start()) {
                Recorder.awaitStart(first.recording());
                Path name = first.recording().resolve("code-" + jvm.pid() + ".log");
                Path log = descriptorOf(jvm.pid(), name);
                Await.until(() -> log.toFile().length() > MAX_ROOM, () -> "a log that is longer than its room");
                assertFalse(Files.exists(name));

                record.signal("STOP");
                long resumed;
                try (Child later = second.record("--pid", jvm.pid()).start()) {
                    Await.until(() -> jvm.stderrSoFar().contains("records were lost"), () -> "the log to fall behind");
                    long room = 512 * Long.parseLong(Command.of("stat", "-Lc", "%b", log).run().succeeded().stdout().strip());
                    assertTrue(room <= MAX_ROOM, room + " bytes");
                    resumed = System.nanoTime();
                    record.signal("CONT");
                    Recorder.awaitSamples(second.recording(), "demo\\.Gen\\d", 20);
                    later.signal("INT").finish().succeeded();
                }
                Await.until(() -> namedSince(first, resumed) >= 20, () -> "names in the resumed recording");
                record.signal("INT").finish().succeeded();
            }
            stdout = jvm.kill().stdout();
        }
        for (Recorder recorder : List.of(first, second)) {
            TrueFramesIT.assertGenerationsAreTrue(new Profile(recorder.recording(), samples(recorder), stdout));
        }
        assertEquals(List.of(), Recorder.names(first.recording()).stream().filter(it -> it.startsWith("code-")).toList());
    }

    private static Path descriptorOf(long pid, Path file) {
        Path folder = Path.of("/proc/" + pid + "/fd");
        return Expect.only(Recorder.names(folder).stream().map(folder::resolve)
                .filter(link -> Command.of("readlink", link).run().stdout().contains(file.getFileName().toString())).toList());
    }

    private static List<Samples.Sample> samples(Recorder recorder) {
        return Samples.parseUnfinished(Io.bytes(recorder.recording().resolve("samples.bin")));
    }

    private static long namedSince(Recorder recorder, long time) {
        return samples(recorder).stream()
                .filter(sample -> sample.time() > time && sample.functions().stream().anyMatch(it -> it.startsWith("demo.Gen"))).count();
    }
}
