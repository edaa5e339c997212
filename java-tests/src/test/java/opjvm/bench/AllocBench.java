package opjvm.bench;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import opjvm.harness.Attach;
import opjvm.harness.Child;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/**
 * Run by scripts/bench only: the CPU time that H2's thread loses while its allocations are sampled.
 *
 * <p>The JIT's code differs from run to run by more than that. So a warm JVM works with and without the profiler in turns.
 * Each profiler has a JVM of its own, since only one can have the capability.
 */
@Isolated
class AllocBench {
    private static final int ROUNDS = 5 * Integer.getInteger("bench.rounds", 7);
    private static final String WARM_UP = "1500";
    private static final String SHIFT = "40";
    private static final List<String> INTERVALS = List.of("512k", "16k");

    private interface Profiler {
        /** Returns the number of its samples. */
        long during(Jvm jvm, String interval, Runnable shift);
    }

    @Test
    void printTheTable() {
        System.out.printf("%nJDK %d%n%n| alloc | interval | time lost by H2's thread | samples in a shift |%n|---|---|---|---|%n", Jdk.FEATURE);
        measure("opjvm", AllocBench::ours);
        RecordBench.PEER.ifPresent(peer -> measure("async-profiler", (jvm, interval, shift) -> peers(peer, jvm, interval, shift)));
    }

    private static void measure(String name, Profiler profiler) {
        try (Jvm jvm = Attach.expectedBy(Workloads.databaseShifts()).unattached().flags("-Xms512m", "-XX:+AlwaysPreTouch").start()) {
            jvm.tell(WARM_UP);
            List<String> contestants = new ArrayList<>(INTERVALS);
            contestants.add("none");
            Rounds<String> runs = new Rounds<>(ROUNDS, contestants, interval -> {
                long samples = 0;
                if (interval.equals("none")) {
                    jvm.tell(SHIFT);
                } else {
                    samples = profiler.during(jvm, interval, () -> jvm.tell(SHIFT));
                }
                List<String> times = jvm.process().stderrSoFar().lines().filter(line -> line.matches("\\d+")).toList();
                return Map.of("cpu", Double.valueOf(times.get(times.size() - 1)), "samples", (double) samples);
            });
            for (String interval : INTERVALS) {
                Series ratio = runs.of(interval, "cpu").over(runs.of("none", "cpu"));
                System.out.printf("| %s | %s | %.1f%% ± %.1f | %,.0f |%n", name, interval, 100 * ratio.median() - 100,
                        100 * ratio.errorOfMedian(), runs.of(interval, "samples").median());
            }
        }
    }

    private static long ours(Jvm jvm, String interval, Runnable shift) {
        Recorder recorder = Recorder.withTimer();
        try (Child record = recorder.record("-e", "alloc", "--alloc-interval", interval, "--pid", jvm.pid()).start()) {
            Recorder.awaitStart(recorder.recording());
            shift.run();
            record.signal("INT").finish().succeeded();
        }
        return Recorder.json(recorder.recording()).get("samples").getAsLong();
    }

    private static long peers(Path peer, Jvm jvm, String interval, Runnable shift) {
        Path file = Scratch.folder("bench").resolve("stacks");
        assertEquals(0, Attach.attempt(jvm, peer, "start", "event=alloc", "alloc=" + interval));
        shift.run();
        assertEquals(0, Attach.attempt(jvm, peer, "stop", "collapsed", "file=" + file));
        return Recorder.samples(Io.text(file).lines().toList(), "");
    }
}
