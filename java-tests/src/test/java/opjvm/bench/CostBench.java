package opjvm.bench;

import static opjvm.bench.Agent.LIBOPAGENT;
import static opjvm.bench.Agent.OPROFILE_PEER;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import opjvm.harness.Attach;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Jvm;
import opjvm.harness.Layout;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Run by scripts/bench only: the costs that have a goal, in rows A to F. */
@Isolated
class CostBench {
    private static final int ROUNDS = Integer.getInteger("bench.rounds", 7);
    private static final int SHORT_ROUNDS = (2 * ROUNDS + 2) / 3;
    private static final int LONG_ROUNDS = Math.max(1, ROUNDS / 2);
    private static final String ROWS = System.getProperty("bench.rows", "ABCDEF");
    private static final Optional<Path> EARLIER = Agent.given("opjvm");
    private static final String EARLIER_NAME = "the earlier release";
    private static final int SHORT_MILLIS = 5000;
    private static final int LONG_MILLIS = 60_000;
    /** For the JVM alone, and then again under the tool. */
    private static final int WARM_UP_MILLIS = 10_000;
    private static final int STORE_MILLIS = 15_000;

    /** It holds the kernel's names from the first recording on. */
    private final Map<String, String> cache = Map.of("XDG_CACHE_HOME", Scratch.folder("cache").toString());

    @Test
    void printTheTable() throws InterruptedException {
        Bench.printHeading("rows " + ROWS);
        if (ROWS.contains("A") || ROWS.contains("B")) {
            shortRecording();
        }
        if (ROWS.contains("C")) {
            longRecording();
        }
        if (ROWS.contains("D")) {
            Optional<Usage> earlier = EARLIER.isEmpty() ? Optional.empty() : Optional.of(steady(EARLIER.get(), "--frequency", "49"));
            storeRows("D. a store of cpu", steady(Layout.opjvm(), "--max-size", "100M"), earlier, "1%", "40 MiB");
        }
        if (ROWS.contains("E")) {
            storeRows("E. a store of all", steady(Layout.opjvm(), "--max-size", "100M", "-e", "all"), Optional.empty(), "2%", "64 MiB");
        }
        if (ROWS.contains("F")) {
            Rounds<Agent> runs = new Rounds<>(SHORT_ROUNDS, Agent.available(LIBOPAGENT, OPROFILE_PEER), agent -> Measure.perMethod(agent, Measure.storm()));
            Bench.row("F. through libopagent, per method", OPROFILE_PEER, runs.of(LIBOPAGENT, "agent"), runs.of(OPROFILE_PEER, "agent"), "us", "1.0");
        }
    }

    private void shortRecording() {
        Path ours = Layout.opjvm();
        Map<String, Double> first = recordBriefly(ours);
        Rounds<Path> runs = new Rounds<>(SHORT_ROUNDS, Stream.concat(Stream.of(ours), EARLIER.stream()).toList(), this::recordBriefly);
        for (List<String> row : List.of(List.of("A. the tool's CPU time, H2 for 5 s", "ms", "0.5"), List.of("B. its peak memory", "MiB", "80 MiB"))) {
            String unit = row.get(1);
            Bench.row(row.get(0), EARLIER_NAME, runs.of(ours, unit), EARLIER.map(tool -> runs.of(tool, unit)).orElse(null), unit, row.get(2));
        }
        System.out.printf("| (one run that has to read the kernel's names) | | %.0f ms, %.1f MiB | | | | | |%n", first.get("ms"), first.get("MiB"));
    }

    private Map<String, Double> recordBriefly(Path tool) {
        Path folder = Scratch.folder("bench");
        Usage used = Usage.ofWhole(Command.of(tool, "record", "--", Workloads.database(SHORT_MILLIS).unattached().words()).env(cache).in(folder));
        Measure.empty(folder);
        return Map.of("ms", used.millis(), "MiB", used.peakMebibytes());
    }

    /** The two run side by side, so that a slow spell of the machine meets both. */
    private void longRecording() {
        Series ours = new Series();
        Series theirs = new Series();
        List<Object> java = Workloads.countedDatabase(LONG_MILLIS).unattached().words();
        for (int round = 0; round < LONG_ROUNDS && RecordBench.PEER.isPresent(); round++) {
            Path folder = Scratch.folder("bench");
            try (Child one = Command.of(Measure.STOPWATCH, Layout.opjvm(), "record", "--", java).env(cache).in(folder).start();
                    Child other = Command.of(Measure.STOPWATCH, RecordBench.under("async-profiler", java)).in(folder).start()) {
                ours.values().add(microsForEachRound(one.finish().succeeded()));
                theirs.values().add(microsForEachRound(other.finish().succeeded()));
            }
            Measure.empty(folder);
        }
        Bench.row("C. all CPU time for a round of H2, over 60 s", "async-profiler", ours.values().isEmpty() ? null : ours, theirs, "us", "1.03");
    }

    private static double microsForEachRound(Result result) {
        return Measure.number(result.stderr(), " cpu=") / Measure.number(result.stdout(), "rounds=");
    }

    /** For each second of a warm JVM: the CPU time of the tool and of the agent's threads. The memory is the tool's at the end. */
    private Usage steady(Path tool, String... options) throws InterruptedException {
        Path folder = Scratch.folder("bench");
        try (Jvm jvm = Attach.expectedBy(Workloads.database(Integer.MAX_VALUE)).unattached().start()) {
            Thread.sleep(WARM_UP_MILLIS);
            try (Child record = Command.of(tool, "record", "--pid", jvm.pid(), List.of(options)).env(cache).in(folder).start()) {
                Thread.sleep(WARM_UP_MILLIS);
                assertTrue(Usage.of(record.pid()).isPresent(), record::stderrSoFar);
                double before = Usage.millisOfThreads(record.pid(), "") + Usage.millisOfThreads(jvm.pid(), "opjvm");
                Thread.sleep(STORE_MILLIS);
                double millis = Usage.millisOfThreads(record.pid(), "") + Usage.millisOfThreads(jvm.pid(), "opjvm") - before;
                Usage last = Usage.of(record.pid()).orElseThrow();
                record.signal("INT").finish().succeeded();
                return new Usage(millis * 1000 / STORE_MILLIS, last.mebibytes(), last.peakMebibytes());
            }
        } finally {
            Measure.empty(folder);
        }
    }

    private static void storeRows(String what, Usage ours, Optional<Usage> theirs, String timeGoal, String memoryGoal) {
        String against = theirs.isPresent() ? EARLIER_NAME + " at 49 Hz" : "";
        System.out.printf("| %s: the tool and the agent's threads | %s | %.2f%% of a core | %s | | | | %s |%n", what, against, ours.millis() / 10,
                theirs.map(it -> "%.2f%%".formatted(it.millis() / 10)).orElse(""), timeGoal);
        System.out.printf("| %s: the tool's resident size | %s | %.1f MiB, at most %.1f | %s | | | | %s |%n", what, against, ours.mebibytes(),
                ours.peakMebibytes(), theirs.map(it -> "%.1f MiB".formatted(it.mebibytes())).orElse(""), memoryGoal);
    }
}
