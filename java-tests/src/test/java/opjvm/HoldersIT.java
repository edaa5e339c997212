package opjvm;

import static opjvm.TruthIT.weightUnder;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import opjvm.harness.Applies;
import opjvm.harness.Attach;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Under the wall clock, a wait for a lock goes to the code that held it, and parked virtual threads have their time. */
@Execution(ExecutionMode.CONCURRENT)
class HoldersIT {
    private static final String HEAVY = "truth.Holders.heavy";
    private static final String LIGHT = "truth.Holders.light";

    private static Result record(Recorder recorder, int millis, String lock, String threads) {
        // On JDK 21 each waiter for a monitor keeps a carrier.
        Launch launch = Launch.of("truth.Holders", millis, lock, threads).flags("-Xcheck:jni", "-Djdk.virtualThreadScheduler.parallelism=6");
        return recorder.record("-e", "wall", "--", launch.unattached().words()).run().succeeded();
    }

    @ParameterizedTest(name = "{0} {2}")
    @CsvSource({"monitor, truth.Holders$Gate, platform", "lock, java.util.concurrent.locks.ReentrantLock, platform",
        "monitor, truth.Holders$Gate, virtual", "lock, java.util.concurrent.locks.ReentrantLock, virtual"})
    void eachHolderHasTheWaitingThatItCauses(String lock, String lockClass, String threads) {
        Applies.onlyIf(threads.equals("platform") || Jdk.FEATURE >= 21, "it has no virtual threads");
        Recorder recorder = Recorder.withTimer();
        Result result = record(recorder, 4000, lock, threads);
        // JDK 8 complains of its own calls.
        assertTrue((Jdk.FEATURE == 8 || result.jniComplaints().isEmpty()) && !result.stderr().contains("oprofile-jvmti:"), result::toString);
        Map<String, Double> truth = result.stdout().lines().filter(line -> line.startsWith("truth ")).map(line -> line.split(" "))
                .collect(Collectors.toMap(words -> words[1], words -> Double.valueOf(words[2])));
        JsonObject holders = Recorder.json(recorder.recording(), "--holders");
        double real = truth.get(HEAVY) + truth.get(LIGHT);
        double found = weightUnder(HEAVY, holders) + weightUnder(LIGHT, holders);
        double shown = 100 * weightUnder(HEAVY, holders) / found;
        double measured = 100 * truth.get(HEAVY) / real;
        System.out.printf("JDK %d, %s, %s %s: heavy %.1f%% for %.1f%%, and %.0f%% of the waiting has a holder%n", Jdk.FEATURE, Jdk.COLLECTOR,
                lock, threads, shown, measured, 100 * found / real);
        assertEquals(measured, shown, 5, "the percentage of heavy, in " + recorder.recording());
        assertEquals(1, found / real, 0.25, "the part of the waiting that has a holder");

        List<String> stacks = Recorder.folded(recorder.recording(), "--holders", "--filter", lockClass);
        Expect.none(stacks.stream().filter(stack -> stack.contains("Holders.") && !stack.contains("Holders.locked")).toList(),
                "stacks from outside the lock");
        List<String> waits = Recorder.folded(recorder.recording(), "--filter", "Holders.ask");
        long named = Recorder.samples(waits, ";\\Q" + lockClass + "\\E;\\[waiting for a (monitor|lock)]");
        long all = Recorder.samples(waits, "\\[waiting for a (monitor|lock)]");
        assertTrue(all > 0 && named > 0.9 * all, named + " of " + all + " waits name their lock");
    }

    @Test
    @OnOneJdk
    void readersAreNoSingleOwner() {
        Recorder recorder = Recorder.withTimer();
        record(recorder, 1000, "read", "platform");
        JsonObject holders = Recorder.json(recorder.recording(), "--holders");
        assertTrue(weightUnder("[no single owner]", holders) > 0.5 * holders.get("weight").getAsDouble(), holders::toString);
        assertEquals(0, weightUnder(HEAVY, holders));
    }

    @Test
    void aSubsetOfManyParkedVirtualThreadsStandsForAll() {
        Applies.onlyIf(Jdk.FEATURE >= 21, "it has no virtual threads");
        int count = 10_000;
        Recorder recorder = Recorder.withTimer();
        try (Jvm jvm = Attach.expectedBy(Workloads.newer("truth.Parked", count)).unattached().start()) {
            jvm.process().expect("ready");
            recorder.record("-e", "wall", "--pid", jvm.pid(), "--duration", "3s").run().succeeded();
        }
        JsonObject profile = Recorder.json(recorder.recording(), "--thread", "virtual threads", "--to", "1s");
        assertEquals(0, profile.get("incomplete_samples").getAsLong());
        double all = profile.get("weight").getAsDouble();
        assertEquals(75, 100 * weightUnder("truth.Parked.many", profile) / all, 8);
        assertEquals(all, weightUnder("[sleeping]", profile));
        assertEquals(count, all / 1e9, 0.15 * count, "threads that were parked through the first second");
    }
}
