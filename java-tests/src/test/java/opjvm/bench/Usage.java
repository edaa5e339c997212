package opjvm.bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Io;

/** What a process has used so far, without its children. */
record Usage(double millis, double mebibytes, double peakMebibytes) {
    /** The kernel counts a process's CPU time in hundredths of a second. */
    private static final double MILLIS_A_TICK = 10;

    /** Empty once it has ended. */
    static Optional<Usage> of(long pid) {
        try {
            String[] stat = Files.readString(Path.of("/proc/" + pid + "/stat")).split(" ");
            String status = Files.readString(Path.of("/proc/" + pid + "/status"));
            double millis = (Long.parseLong(stat[13]) + Long.parseLong(stat[14])) * MILLIS_A_TICK;
            return Optional.of(status).filter(it -> it.contains("VmHWM:"))
                    .map(it -> new Usage(millis, Measure.number(it, "VmRSS:\\s*") / 1024, Measure.number(it, "VmHWM:\\s*") / 1024));
        } catch (IOException ended) {
            return Optional.empty();
        }
    }

    /** It looks at the process until that has ended, so it misses its last few milliseconds. */
    static Usage ofWhole(Command command) {
        Usage[] last = {null};
        try (Child child = command.start()) {
            Await.until(() -> of(child.pid()).map(now -> last[0] = now).isEmpty(), () -> "the command's end");
            child.finish().succeeded();
        }
        return last[0];
    }

    /** The CPU time of a process's living threads whose names begin so. */
    static double millisOfThreads(long pid, String prefix) {
        try (Stream<Path> threads = Io.call(() -> Files.list(Path.of("/proc/" + pid + "/task")))) {
            return threads.mapToDouble(thread -> {
                try {
                    boolean counts = Files.readString(thread.resolve("comm")).startsWith(prefix);
                    return counts ? Long.parseLong(Files.readString(thread.resolve("schedstat")).split(" ")[0]) / 1e6 : 0;
                } catch (IOException ended) {
                    return 0;
                }
            }).sum();
        }
    }
}
