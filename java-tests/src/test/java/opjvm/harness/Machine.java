package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.lang.module.ModuleDescriptor.Version;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** What this machine can do. The product is never asked, since a fault in it could then turn its own tests off. */
public final class Machine {
    public static final boolean IS_X86 = System.getProperty("os.arch").equals("amd64");
    public static final boolean IS_AARCH64 = System.getProperty("os.arch").equals("aarch64");

    private static final Map<String, Result> TRIALS = new ConcurrentHashMap<>();

    private Machine() {}

    /** The event is {@code cpu-clock} or {@code cycles}. */
    public static boolean canSample(String event) {
        return trial(event).exit() == 0;
    }

    public static void assumeCanSample(String event) {
        assumeTrue(canSample(event), () -> "the kernel cannot sample " + event + " here: " + trial(event).stderr().strip());
    }

    /** The one that {@code record} begins with where it may use perf events. */
    public static String firstSampler() {
        boolean seesKernel = System.getProperty("user.name").equals("root")
                || Integer.parseInt(Io.text(Path.of("/proc/sys/kernel/perf_event_paranoid")).strip()) <= 1;
        return seesKernel ? "kernel" : "timer";
    }

    /** Those that the tests may run on. */
    public static List<Integer> cpus() {
        String line = Io.text(Path.of("/proc/self/status")).replaceFirst("(?s).*Cpus_allowed_list:\\s*(\\S+).*", "$1");
        return Stream.of(line.split(",")).map(range -> range.split("-"))
                .flatMap(ends -> IntStream.rangeClosed(Integer.parseInt(ends[0]), Integer.parseInt(ends[ends.length - 1])).boxed()).toList();
    }

    public static boolean hasLinuxAtLeast(String version) {
        return Version.parse(System.getProperty("os.version").replaceFirst("^(\\d+\\.\\d+).*", "$1")).compareTo(Version.parse(version)) >= 0;
    }

    private static Result trial(String event) {
        Result trial = TRIALS.computeIfAbsent(event, name -> Command.of(Native.program("can_sample.c"), name).run());
        assertTrue(trial.exit() <= 1, trial::toString);
        return trial;
    }
}
