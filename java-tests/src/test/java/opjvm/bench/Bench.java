package opjvm.bench;

import static opjvm.bench.Agent.BUILT_IN;
import static opjvm.bench.Agent.CODE_LOG;
import static opjvm.bench.Agent.DORMANT;
import static opjvm.bench.Agent.FLOOR;
import static opjvm.bench.Agent.JITDUMP;
import static opjvm.bench.Agent.LIBOPAGENT;
import static opjvm.bench.Agent.NAMED_LIBOPAGENT;
import static opjvm.bench.Agent.NONE;
import static opjvm.bench.Agent.OPROFILE_PEER;
import static opjvm.bench.Agent.PERF_PEER;

import java.util.List;
import opjvm.harness.Jdk;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** Run by scripts/bench only. It prints what it measures, and fails only if a run does. */
class Bench {
    private static final int ROUNDS = Integer.getInteger("bench.rounds", 7);

    @Test
    void printTheTable() {
        Jdk.assumeAtLeast(11, "demo.Storm");
        printHeading(ROUNDS + " rounds");
        storm();
        hello();
        classLoading();
        throughput();
        scale();
    }

    @Test
    void printTheCodeLogsTable() {
        System.out.printf("%nJDK %d%n%n| with the code log | median | worst | goal |%n|---|---|---|---|%n", Jdk.FEATURE);
        List<Object> javac = List.of("real.Javac", 1, "-proc:none", "-d", ".", Workloads.source("hard/Detours.java"));
        Series micros = new Rounds<>(ROUNDS, List.of(javac), Measure::perLoggedMethod).of(javac, "micros");
        System.out.printf("| listing a class, for each method | %.2f us | %.2f us | 1.5 us |%n", micros.median(), micros.quantile(1));
        Series pause = new Rounds<>(ROUNDS, List.of(30_000), Measure::attachPause).of(30_000, "millis");
        System.out.printf("| the longest stop in an attach to 30,000 classes | %.1f ms | %.1f ms | 50 ms |%n%n", pause.median(), pause.quantile(1));
    }

    static void printHeading(String runs) {
        System.out.printf("JDK %d, %d processors, %s. Medians; the spread is from quartile to quartile.%n%n",
                Jdk.FEATURE, Runtime.getRuntime().availableProcessors(), runs);
        System.out.println("| ours | against | ours | theirs | ratio | its error | spread | goal |");
        System.out.println("|---|---|---|---|---|---|---|---|");
    }

    private static void storm() {
        List<Object> program = Measure.storm();
        List<Agent> agents = Agent.available(BUILT_IN, OPROFILE_PEER, LIBOPAGENT, NAMED_LIBOPAGENT, FLOOR, JITDUMP, PERF_PEER, CODE_LOG);
        Rounds<Agent> runs = new Rounds<>(ROUNDS, agents, agent -> Measure.perMethod(agent, program));
        Series peer = runs.of(OPROFILE_PEER, "agent");
        Series builtIn = runs.of(BUILT_IN, "agent");
        row("built-in writer, per method", OPROFILE_PEER, builtIn, peer, "us", "0.5");
        row("the same, counting the replays", OPROFILE_PEER, runs.of(BUILT_IN, "with replays"), peer, "us", "0.7");
        row("through libopagent, per method", OPROFILE_PEER, runs.of(LIBOPAGENT, "agent"), peer, "us", "1.0");
        row("the same with opagent=PATH", OPROFILE_PEER, runs.of(NAMED_LIBOPAGENT, "agent"), peer, "us", "");
        row("jitdump, per method", PERF_PEER, runs.of(JITDUMP, "agent"), runs.of(PERF_PEER, "agent"), "us", "0.4");
        row("code log, per method", OPROFILE_PEER, runs.of(CODE_LOG, "agent"), peer, "us", "0.6");
        row("built-in writer, per method", FLOOR, builtIn, runs.of(FLOOR, "agent"), "us", "");
        row("the built-in writer's thread", "its whole cost", runs.of(BUILT_IN, "threads"), builtIn, "us", "");
        row("libopagent's thread", "its whole cost", runs.of(LIBOPAGENT, "threads"), runs.of(LIBOPAGENT, "agent"), "us", "");
    }

    private static void hello() {
        Rounds<Agent> runs = new Rounds<>(ROUNDS * 60, Agent.available(NONE, BUILT_IN, CODE_LOG, DORMANT, FLOOR, OPROFILE_PEER),
                agent -> Measure.process(agent, List.of("probe.Hello")));
        Series none = runs.of(NONE, "wall");
        row("hello world, wall time", NONE, runs.of(BUILT_IN, "wall"), none, "ms", "1.04");
        row("with the code log, hello world", NONE, runs.of(CODE_LOG, "wall"), none, "ms", "");
        row("dormant, hello world", NONE, runs.of(DORMANT, "wall"), none, "ms", "1.01");
        row("(" + FLOOR + ", hello world)", NONE, runs.of(FLOOR, "wall"), none, "ms", "");
        row("(" + OPROFILE_PEER + ", hello world)", NONE, runs.of(OPROFILE_PEER, "wall"), none, "ms", "");
    }

    private static void classLoading() {
        Rounds<Agent> runs = new Rounds<>(ROUNDS * 4, List.of(BUILT_IN, FLOOR),
                agent -> Measure.process(agent, List.of("probe.Loads", 10_000, 0)));
        row("loading 10,000 classes, CPU time", FLOOR, runs.of(BUILT_IN, "cpu"), runs.of(FLOOR, "cpu"), "ms", "1.03");
    }

    private static void throughput() {
        Rounds<Agent> runs = new Rounds<>(ROUNDS, List.of(BUILT_IN, NONE), Measure::hotCall);
        row("one call of Hot.outer", NONE, runs.of(BUILT_IN, "micros"), runs.of(NONE, "micros"), "us", "1.00");
    }

    /** Storm cannot be made ten times as large, so this compiles one small method in each of many classes. */
    private static void scale() {
        Rounds<Integer> runs = new Rounds<>(ROUNDS, List.of(50_000, 5_000), classes -> Measure.perMethod(BUILT_IN,
                List.of("-Xbatch", "-XX:TieredStopAtLevel=1", "probe.Loads", classes, 400)));
        row("per method, at 50,000 methods", "5,000", runs.of(50_000, "agent"), runs.of(5_000, "agent"), "us", "1.1");
    }

    static void row(String what, Object against, Series ours, Series theirs, String unit, String goal) {
        if (ours == null || theirs == null) {
            System.out.printf("| %s | %s | | | not measured: give scripts/bench the peer | | | %s |%n", what, against, goal);
            return;
        }
        Series ratio = ours.over(theirs);
        System.out.printf("| %s | %s | %.1f %s | %.1f %s | %.3f | %.3f | %.3f to %.3f | %s |%n", what, against,
                ours.median(), unit, theirs.median(), unit, ratio.median(), ratio.errorOfMedian(),
                ratio.quantile(0.25), ratio.quantile(0.75), goal);
    }
}
