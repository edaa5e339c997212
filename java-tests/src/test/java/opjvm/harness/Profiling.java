package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.function.LongFunction;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import opjvm.dump.Samples;
import opjvm.dump.Samples.Sample;

/** The ways to record a program, by the kernel's sampler and by the timer. Each gives its samples, and what it printed. */
public enum Profiling {
    FROM_LAUNCH,
    BY_PID,
    TIMER_FROM_LAUNCH,
    TIMER_BY_PID;

    /** Longer than any attach takes, on a machine however busy. */
    public static final int UNTIL_KILLED = 600_000;
    /** So that there is compiled code from before the attach. */
    private static final Duration HEAD_START = Duration.ofMillis(400L * Pace.SLOWDOWN);
    private static final int FREQUENCY = 2000 / Pace.SLOWDOWN;

    /** The timer has a sample only for each of the kernel's ticks, so it gets so many times as long, up to a limit. */
    private static final long TIMER_SLOWNESS = 3;
    private static final long MAX_TIMER_MILLIS = 4000;
    private static final long ENOUGH_SAMPLES = 150;
    /** An emulator has few samples, and spends more of them on a thread's way to its case. */
    private static final double MAX_REQUIRED_PERCENT = Pace.SLOWDOWN == 1 ? 100 : 95;

    public record Profile(Path recording, List<Sample> samples, String stdout) {
        public List<Sample> where(Predicate<Sample> wanted) {
            return samples.stream().filter(wanted).toList();
        }
    }

    /** The sampler decides how a stack is copied, and the start how its code is learnt, so few tests need the fourth pair. */
    public static Stream<Profiling> eachSamplerAndStart() {
        return Stream.of(FROM_LAUNCH, BY_PID, TIMER_FROM_LAUNCH);
    }

    /** {@code program} gives the command that runs for the milliseconds that it gets. It is joined after any {@code lines}. */
    public Profile record(long leastMillis, LongFunction<List<Object>> program, String... lines) {
        Applies.onlyIf(!isTimer() || OnPerfJdks.Condition.isMet(), "the timer's long runs are on some JDKs only (-Dtest.perf=true)");
        long slowed = leastMillis * Pace.SLOWDOWN;
        long millis = isTimer() ? Math.max(slowed, Math.min(leastMillis * TIMER_SLOWNESS, MAX_TIMER_MILLIS)) : slowed;
        Profile profile = recordOnce(millis, program, lines);
        Map<String, Long> byThread = profile.where(sample -> sample.frames().stream().anyMatch(Samples.Frame::isJava)).stream()
                .collect(Collectors.groupingBy(Sample::thread, Collectors.counting()));
        // The tests that run beside it can leave a program a tenth of a CPU.
        boolean wasStarved = !byThread.isEmpty() && byThread.values().stream().allMatch(count -> count < ENOUGH_SAMPLES);
        return wasStarved ? recordOnce(4 * millis, program, lines) : profile;
    }

    private Profile recordOnce(long millis, LongFunction<List<Object>> program, String... lines) {
        Recorder recorder = isTimer() ? Recorder.withTimer() : Recorder.withKernel().choosing("kernel");
        Result result;
        String stdout;
        if (this == FROM_LAUNCH || this == TIMER_FROM_LAUNCH) {
            result = recorder.record("--frequency", FREQUENCY, "--", program.apply(millis)).run().succeeded();
            stdout = result.stdout();
        } else {
            try (Child jvm = Command.of(program.apply(UNTIL_KILLED)).start()) {
                List.of(lines).forEach(jvm::expect);
                ProcessHandle process = ProcessHandle.of(jvm.pid()).orElseThrow();
                Await.until(() -> process.info().totalCpuDuration().orElseThrow().compareTo(HEAD_START) > 0, () -> "CPU time");
                result = recorder.record("--frequency", FREQUENCY, "--pid", jvm.pid(), "--duration", millis + "ms").run().succeeded();
                stdout = jvm.kill().stdout();
            }
        }
        Expect.contains(result.stderr(), isTimer() ? "with timer," : "with kernel,");
        assertFalse(result.stderr().contains("oprofile-jvmti:"), result::toString);
        return new Profile(recorder.recording(), Samples.parse(Io.bytes(recorder.recording().resolve("samples.bin"))), stdout);
    }

    public boolean isTimer() {
        return this == TIMER_FROM_LAUNCH || this == TIMER_BY_PID;
    }

    /** Prints the share that is right, and requires enough samples and so many percent. */
    public void assertShare(String what, double percent, List<Sample> samples, Predicate<Sample> isRight) {
        List<Sample> wrong = samples.stream().filter(isRight.negate()).toList();
        double share = 100 - 100.0 * wrong.size() / samples.size();
        System.out.printf("JDK %d, %s, %s: %.1f%% of %d%n", Jdk.FEATURE, this, what, share, samples.size());
        Expect.atLeast(50, samples.size(), "samples of " + what);
        assertTrue(share >= Math.min(percent, MAX_REQUIRED_PERCENT),
                () -> what + ": " + share + "% are right, but not " + wrong.stream().limit(5).toList());
    }
}
