package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import opjvm.dump.Samples;
import opjvm.dump.Samples.Sample;

/** The two ways to record a program. Both give its samples, and what it printed. */
public enum Profiling {
    FROM_LAUNCH,
    BY_PID;

    /** Longer than any attach takes, on a machine however busy. */
    public static final int UNTIL_KILLED = 600_000;
    /** So that there is compiled code from before the attach. */
    private static final Duration HEAD_START = Duration.ofMillis(400);

    public record Profile(Path recording, List<Sample> samples, String stdout) {
        public List<Sample> where(Predicate<Sample> wanted) {
            return samples.stream().filter(wanted).toList();
        }
    }

    /** {@code program} gives the command that runs for so many milliseconds. It is joined after any {@code lines}. */
    public Profile record(long millis, LongFunction<List<Object>> program, String... lines) {
        Recorder recorder = Recorder.withPerf();
        Result result;
        String stdout;
        if (this == FROM_LAUNCH) {
            result = recorder.record("--frequency", 2000, "--", program.apply(millis)).run().succeeded();
            stdout = result.stdout();
        } else {
            try (Child jvm = Command.of(program.apply(UNTIL_KILLED)).start()) {
                List.of(lines).forEach(jvm::expect);
                ProcessHandle process = ProcessHandle.of(jvm.pid()).orElseThrow();
                Await.until(() -> process.info().totalCpuDuration().orElseThrow().compareTo(HEAD_START) > 0, () -> "CPU time");
                result = recorder.record("--frequency", 2000, "--pid", jvm.pid(), "--duration", millis + "ms").run().succeeded();
                stdout = jvm.kill().stdout();
            }
        }
        assertFalse(result.stderr().contains("oprofile-jvmti:"), result::toString);
        return new Profile(recorder.recording(), Samples.parse(Io.bytes(recorder.recording().resolve("samples.bin"))), stdout);
    }

    /** Prints the share that is right, and requires enough samples and so many percent. */
    public void assertShare(String what, double percent, List<Sample> samples, Predicate<Sample> isRight) {
        List<Sample> wrong = samples.stream().filter(isRight.negate()).toList();
        double share = 100 - 100.0 * wrong.size() / samples.size();
        System.out.printf("JDK %d, %s, %s: %.1f%% of %d%n", Jdk.FEATURE, this, what, share, samples.size());
        Expect.atLeast(50, samples.size(), "samples of " + what);
        assertTrue(share >= percent, () -> what + ": " + share + "% are right, but not " + wrong.stream().limit(5).toList());
    }
}
