package opjvm;

import static opjvm.TruthIT.weightUnder;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import opjvm.harness.Applies;
import opjvm.harness.Attach;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Machine;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The events that weigh bytes find what a program has leaked. TruthIT has the weights of alloc and malloc. */
@Execution(ExecutionMode.CONCURRENT)
class MemoryEventsIT {
    private static final String LEAK = "truth.Leaks.leak";
    private static final int LEAKED_SIZE = 1024;
    private static final int MAX_TRACKED = 16_384;

    private static Launch leaks(Object... commands) {
        return Launch.of("truth.Leaks", commands).unattached();
    }

    private static JsonObject profile(Recorder recorder, String event) {
        return Recorder.json(recorder.recording(), "--event", event);
    }

    private static void assertBytes(double real, double percent, String method, JsonObject profile) {
        assertEquals(real, weightUnder(method, profile), real * percent / 100, "the bytes of " + method);
    }

    private static void hasHeapEvents() {
        Applies.onlyIf(Jdk.FEATURE >= 11, "JDK 8 does not sample allocations");
    }

    /** Each chunk repeats the objects that it has inherited, and they must not add up. */
    @Test
    void aLeakBesideAHundredTimesAsMuchGarbageHasNearlyAllOfLive() {
        hasHeapEvents();
        Recorder recorder = Recorder.withTimer();
        // A concurrent collector may free nothing that has been allocated since its last cycle began.
        String last = Jdk.COLLECTOR.equals("G1") ? "print" : "collect";
        Result result = recorder.record("-e", "all", "--chunk", "500ms", "--",
                leaks("heap 100000", last).flags("-Xcheck:jni", "-Xmn64m").words()).run().succeeded();
        assertEquals(List.of(), result.jniComplaints());
        JsonObject live = profile(recorder, "live");
        double share = 100 * weightUnder(LEAK, live) / live.get("weight").getAsDouble();
        System.out.printf("JDK %d, %s: the leak has %.1f%% of live%n", Jdk.FEATURE, Jdk.COLLECTOR, share);
        assertTrue(share > 90, "the leak's percentage: " + share);
        // So much garbage leaves the leak as few as 100 samples, so it is held against those, and the garbage against the truth.
        JsonObject alloc = profile(recorder, "alloc");
        assertBytes(weightUnder(LEAK, alloc), 20, LEAK, live);
        assertBytes(100 * 100_000.0 * LEAKED_SIZE, 25, "truth.Leaks.litter", alloc);
        for (String event : List.of("cpu", "wall")) {
            assertNotEquals(0, weightUnder("truth.Leaks.litter", profile(recorder, event)), event);
        }
    }

    @Test
    @OnG1
    void aRunningJvmShowsItsLeaksAndIsLeftAsItWas() {
        Recorder recorder = Recorder.withTimer();
        try (Jvm jvm = Attach.expectedBy(leaks("load " + Workloads.truthLibrary(), "heap 1000")).start()) {
            jvm.process().expect("done heap 1000");
            Result result;
            try (Child record = recorder.record("-e", "native-live,live,cpu", "--pid", jvm.pid()).start()) {
                Recorder.awaitStart(recorder.recording());
                // In one burst the samples would be thinned, and then be too few for the bound below.
                for (int i = 0; i < 10; i++) {
                    List.of("native 40", "sleep 120").forEach(jvm::tell);
                }
                List.of("hooked", "keep 100000", "collect").forEach(jvm::tell);
                result = record.signal("INT").finish().succeeded();
            }
            jvm.tell("hooked");
            JsonObject live = profile(recorder, "native-live");
            assertBytes(400 * 100_000, 10, "truth.Leaks.keptBuffer", live);
            double leaked = weightUnder("truth.Leaks.neverEnded", live) + weightUnder("truth.Leaks.keptBuffer", live);
            assertTrue(weightUnder("truth.Leaks.neverEnded", live) > 400 * 200_000 && leaked > 0.9 * live.get("weight").getAsDouble(), live::toString);
            // The JVM may keep something of its own from a first call.
            String freed = ".*Leaks\\.(ended|freedBuffer);.*(deflateInit|Unsafe\\.allocateMemory).*";
            Expect.none(Recorder.folded(recorder.recording()).stream().filter(stack -> stack.matches(freed)).toList(), "freed blocks");
            if (Jdk.FEATURE >= 11) {
                assertBytes(100_000 * LEAKED_SIZE, 35, LEAK, profile(recorder, "live"));
                Path rival = Native.withJni("heap_sampler_agent.c");
                assertEquals(0, Attach.attempt(jvm, rival), "the capability is free again");
            } else {
                Expect.contains(result.stderr(), "alloc and live, since they need JDK 11 or later");
            }
            assertEquals(List.of("hooked true", "hooked false"),
                    jvm.finish().result().succeeded().stdout().lines().filter(line -> line.startsWith("hooked")).toList());
        }
    }

    @Test
    @OnOneJdk
    void theTablesThinAtTheirBoundAndKeepTheirWeights() {
        Recorder recorder = Recorder.withTimer();
        // The pauses make it the table that thins the samples, and not the ring.
        Stream<String> slowly = Stream.generate(() -> Stream.of("keep 500", "sleep 10")).limit(300).flatMap(pair -> pair);
        Launch launch = leaks(Stream.concat(slowly, Stream.of("collect")).toArray());
        recorder.record("-e", "live", "--alloc-interval", "2k", "--", launch.words()).run().succeeded();
        JsonObject live = profile(recorder, "live");
        long samples = live.get("samples").getAsLong();
        assertTrue(samples > MAX_TRACKED / 4 && samples <= MAX_TRACKED, "samples: " + samples);
        assertBytes(150_000 * LEAKED_SIZE, 10, LEAK, live);
    }

    @Test
    @OnOneJdk
    void anAgentThatHoldsTheCapabilityIsNamedAndTheOtherEventsGoOn() {
        Recorder recorder = Recorder.withTimer();
        Launch launch = Attach.expectedBy(leaks()).flags("-agentpath:" + Native.withJni("heap_sampler_agent.c"));
        try (Jvm jvm = launch.start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("-e", "malloc,alloc", "--pid", jvm.pid()).start()) {
                Recorder.awaitStart(recorder.recording());
                Result second = Recorder.withTimer().record("-e", "native-live", "--pid", jvm.pid(), "--duration", "100ms").run();
                Expect.contains(second.stderr(), "malloc and native-live, since another recording has them");
                jvm.tell("native 100");
                Expect.contains(record.signal("INT").finish().succeeded().stderr(), "since another agent in it samples allocations");
            }
        }
        assertBytes(100 * 100_000, 20, "truth.Leaks.freedBuffer", profile(recorder, "malloc"));
    }

    /** A deeply bound library beside jemalloc has glibc's allocator, and would crash if it got a part of the other. */
    @ParameterizedTest
    @ValueSource(strings = {"glibc", "jemalloc", "jemalloc-deep"})
    @OnOneJdk
    void aLibraryThatComesAndGoesIsSeenFromItsFirstCall(String allocator) {
        Recorder recorder = Recorder.withTimer();
        Path jemalloc = Path.of("/usr/lib", (Machine.IS_X86 ? "x86_64" : "aarch64") + "-linux-gnu", "libjemalloc.so.2");
        assumeTrue(allocator.equals("glibc") || Files.exists(jemalloc), "jemalloc is not installed");
        String preload = "LD_PRELOAD=" + (allocator.equals("glibc") ? "" : jemalloc);
        // Beside two allocators, only an import that has been bound shows which one a library has.
        String binding = "-Wl,-z," + (allocator.equals("jemalloc") ? "now" : "lazy");
        recorder.environment.put("PLUGIN", Native.library("leaky_plugin.c", "leaky_plugin.so", binding).toString());
        Launch launch = leaks("load " + Workloads.truthLibrary(), "plugin 50", "native 100");
        recorder.record("-e", "native-live,malloc", "--", "env", preload, (allocator.endsWith("deep") ? "DEEP" : "PLAIN") + "=1",
                launch.words()).run().succeeded();
        JsonObject live = profile(recorder, "native-live");
        assertBytes(100 * 100_000, 20, "truth.Leaks.keptBuffer", live);
        double seen = allocator.endsWith("deep") ? 0 : 50 << 20;
        assertEquals(seen, weightUnder("truth.Leaks.leakInPlugin", live), 1 << 20);
        assertEquals(0, weightUnder("truth.Leaks.freeInPlugin", live), (1 << 20) - 1);
        assertEquals(seen, weightUnder("truth.Leaks.freeInPlugin", profile(recorder, "malloc")), 1 << 20);
    }

    @Test
    @OnOneJdk
    void aJvmInNamespacesOfItsOwnHasAllFour() {
        List<String> unshare = List.of("unshare", "--pid", "--net", "--fork", "--mount-proc");
        assumeTrue(Command.of(unshare, "true").run().exit() == 0, "no namespaces can be made here");
        Recorder recorder = Recorder.withTimer();
        recorder.record("-e", "alloc,live,malloc,native-live", "--", unshare, leaks("keep 100000", "native 100", "collect").words())
                .run().succeeded();
        List.of("alloc", "live").forEach(event -> assertBytes(100_000 * LEAKED_SIZE, 35, LEAK, profile(recorder, event)));
        List.of("malloc", "native-live").forEach(event -> assertBytes(100 * 100_000, 20, "truth.Leaks.keptBuffer", profile(recorder, event)));
    }
}
