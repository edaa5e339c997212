package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assertions.fail;

import com.google.gson.JsonElement;
import java.io.File;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.locks.LockSupport;
import java.util.function.ToLongFunction;
import java.util.regex.Pattern;
import opjvm.dump.CodeLog;
import opjvm.dump.Dump;
import opjvm.harness.Attach;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.Observe;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** Run by scripts/soak only: JVMs under churn and redefinition, that are attached to again and again. */
@Execution(ExecutionMode.CONCURRENT)
class Soak {
    private static final Duration LENGTH = Duration.ofMinutes(Integer.getInteger("soak.minutes", 10));
    private static final List<Writer> WRITERS = List.of(Writer.BUILT_IN, Writer.STAND_IN);
    private static final Path LOGS = Scratch.folder("codelog");

    /** What the JVM holds after a stop. Its resident size includes HotSpot's own jmethodIDs, which it never frees. */
    private record Held(long agentBytes, long descriptors, long residentBytes) {}

    @Test
    void noCrashNoFaultAndFlatMemory() throws IOException {
        Path meter = Scratch.folder("meter").resolve("held");
        Launch launch = RedefinitionIT.redefining("probe.Restless").unattached()
                .flags("-Xms64m", "-Xmx64m", "-XX:+AlwaysPreTouch", "-XX:ReservedCodeCacheSize=16m")
                .env("HEAP_METER", meter)
                .env("LD_PRELOAD", Native.library("heap_meter.c", "heap_meter.so") + ":" + Layout.agent());
        List<Held> rounds = new ArrayList<>();
        long loads = 0;
        try (Jvm jvm = Attach.expectedBy(launch).start()) {
            jvm.process().expect("ready");
            // This loads Relay, so that each log has only its redefinitions as later versions.
            jvm.tell("run");
            for (Instant end = Instant.now().plus(LENGTH); Instant.now().isBefore(end); ) {
                loads += round(jvm, rounds.size()).loads().size();
                long agentBytes = ByteBuffer.wrap(Io.bytes(meter)).order(ByteOrder.nativeOrder()).getLong(Long.BYTES);
                int descriptors = new File("/proc/" + jvm.pid() + "/fd").list().length;
                rounds.add(new Held(agentBytes, descriptors, Observe.residentBytes(jvm.pid())));
            }
            assertEquals("", jvm.finish().result().succeeded().stderr());
        }
        int quarter = rounds.size() / 4;
        Held early = typical(rounds.subList(quarter, 2 * quarter));
        Held late = typical(rounds.subList(3 * quarter, rounds.size()));
        System.out.printf("soak: %d rounds, %d loads%n  second quarter: %s%n  last quarter:   %s%n",
                rounds.size(), loads, early, late);
        assertTrue(late.agentBytes > 0, "the meter misses some allocations, which could hide a leak");
        assertTrue(late.agentBytes - early.agentBytes < 64 << 10, "the agent's heap grew");
        assertTrue(late.descriptors <= early.descriptors, "descriptors leaked");
    }

    /** Running threads have a sample only for each of the kernel's ticks, so it is the waiting ones that reach 5 kHz. */
    @Test
    void theTimerNeitherCrashesNorHangs() {
        long samples = 0;
        int rounds = 0;
        try (Jvm jvm = Attach.expectedBy(RedefinitionIT.redefining("probe.Turmoil")).unattached().start()) {
            jvm.process().expect("ready");
            for (Instant end = Instant.now().plus(LENGTH); Instant.now().isBefore(end); rounds++) {
                samples += timerRound(jvm, rounds % 3 == 2);
            }
            assertEquals("", jvm.finish().result().succeeded().stderr());
        }
        System.out.printf("soak: %d rounds of the timer, %d samples of running threads%n", rounds, samples);
    }

    /** Every other pair of rounds names the timer. The rest leave the choice to {@code record}, which may change its mind midway. */
    @Test
    void virtualThreadsHaveNoWrongStack() {
        Launch launch = TripStacks.program();
        if (Jdk.FEATURE == 21 && Jdk.COLLECTOR.equals("Z")) {
            launch.flags(Boolean.getBoolean("soak.oneGeneration") ? "-XX:-ZGenerational" : "-XX:+ZGenerational");
        }
        Map<String, TripStacks> stacks = new TreeMap<>();
        int rounds = 0;
        Result result;
        try (Jvm jvm = Attach.expectedBy(launch).start()) {
            jvm.process().expect("ready");
            for (Instant end = Instant.now().plus(LENGTH); Instant.now().isBefore(end); rounds++) {
                String events = rounds % 2 == 0 ? "cpu" : "cpu,wall";
                String profiler = rounds % 4 < 2 ? "auto" : "timer";
                Path folder = Scratch.folder("trips");
                Result recorded = Command.opjvm("record", "-o", folder, "--profiler", profiler, "-e", events, "--pid", jvm.pid(),
                        "--duration", 500 + rounds % 7 * 500 + "ms").run();
                if (recorded.exit() != 0) {
                    fail(recorded + "\nThe JVM: " + jvm.process().kill());
                }
                for (String event : events.split(",")) {
                    stacks.computeIfAbsent(event + " by " + profiler, key -> new TripStacks())
                            .add(Recorder.folded(folder, "--event", event), event + " of " + folder);
                }
                Command.of("rm", "-r", folder).run().succeeded();
            }
            result = jvm.finish().result().succeeded();
        }
        long collections = Long.parseLong(result.stdout().lines().reduce("", (earlier, last) -> last));
        System.out.printf("soak: %d rounds of virtual threads on JDK %d with %s, %d collections%n", rounds, Jdk.FEATURE, Jdk.COLLECTOR,
                collections);
        stacks.forEach((kind, counts) -> System.out.println("  " + kind + ": " + counts));
        assertEquals("", result.stderr());
        Expect.atLeast(rounds, collections, "collections");
        stacks.forEach((kind, counts) -> Expect.atLeast(1, counts.spelled, "whole stacks of " + kind + " that spell their route"));
    }

    /** HotSpot itself grows under class churn, so that JVM only has to survive, and another is measured. */
    @Test
    void theMemoryEventsLeaveNothingBehind() {
        Launch hoarding = Launch.of("truth.Hoarding", Workloads.truthLibrary()).env("PLUGIN", Native.library("leaky_plugin.c", "leaky_plugin.so"))
                .flags("-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch", "-XX:MaxDirectMemorySize=32m");
        if (Jdk.FEATURE >= 17) {
            hoarding.flags("--enable-native-access=ALL-UNNAMED");
        }
        List<Map<String, Long>> rounds = new ArrayList<>();
        long samples = 0;
        try (Jvm steady = Attach.expectedBy(hoarding).unattached().start();
                Jvm churning = Attach.expectedBy(RedefinitionIT.redefining("probe.Turmoil")).unattached().start()) {
            List.of(steady, churning).forEach(jvm -> jvm.process().expect("ready"));
            for (Instant end = Instant.now().plus(LENGTH); Instant.now().isBefore(end); ) {
                samples += memoryRound(steady, rounds.size()) + memoryRound(churning, rounds.size());
                rounds.add(resources(steady));
            }
            steady.tell("hooked");
            Expect.contains(steady.finish().result().succeeded().stdout(), "hooked false");
            assertEquals("", churning.finish().result().succeeded().stderr());
        }
        System.out.printf("soak: %d rounds of memory events on JDK %d, %d samples of malloc%n", rounds.size(), Jdk.FEATURE, samples);
        int quarter = rounds.size() / 4;
        Map.of("resident MiB", 16, "descriptors", 0, "mappings", 20, "weak references", 0).forEach((what, allowance) -> {
            long early = median(rounds.subList(quarter, 2 * quarter), held -> held.get(what));
            long late = median(rounds.subList(3 * quarter, rounds.size()), held -> held.get(what));
            System.out.printf("  %s: %d in the second quarter, %d in the last%n", what, early, late);
            assertTrue(late - early <= allowance, what + " grew");
        });
    }

    private static long memoryRound(Jvm jvm, int number) {
        Recorder recorder = Recorder.withTimer();
        String events = "malloc,native-live,alloc,live" + (number % 2 == 0 ? "" : ",cpu,wall");
        List<String> interval = number % 4 < 2 ? List.of() : List.of("--alloc-interval", "1k");
        boolean isKilled = number % 3 == 2;
        long samples = 0;
        try (Child record = recorder.record("-e", events, interval, "--chunk", "500ms", "--pid", jvm.pid()).start()) {
            Recorder.awaitStart(recorder.recording());
            LockSupport.parkNanos(number % 5 * 400_000_000L);
            Result result = record.signal(isKilled ? "KILL" : "INT").finish();
            assertFalse(result.stderr().contains("another recording has them"), result::toString);
            if (!isKilled && number % 5 > 0) {
                result.succeeded();
                samples = Recorder.json(recorder.recording()).get("samples").getAsLong();
            }
        }
        Command.of("rm", "-r", recorder.folder).run().succeeded();
        return samples;
    }

    private static Map<String, Long> resources(Jvm jvm) {
        String threads = Command.of(Jdk.tool("jcmd"), jvm.pid(), "Thread.print").run().succeeded().stdout();
        long weak = Pattern.compile("weak refs: (\\d+)").matcher(threads).results().mapToLong(it -> Long.parseLong(it.group(1))).sum();
        Path process = Path.of("/proc/" + jvm.pid());
        return Map.of("resident MiB", Observe.residentBytes(jvm.pid()) >> 20, "weak references", weak,
                "descriptors", (long) Recorder.names(process.resolve("fd")).size(), "mappings", Io.text(process.resolve("maps")).lines().count());
    }

    /** Two recordings overlap, with a redefinition between their starts. */
    private static long timerRound(Jvm jvm, boolean isKilled) {
        Recorder wall = Recorder.withTimer();
        Recorder cpu = Recorder.withTimer();
        try (Child first = wall.record("--event", "wall", "--frequency", 5000, "--pid", jvm.pid()).start()) {
            Recorder.awaitStart(wall.recording());
            jvm.tell("redefine demo.Relay " + (isKilled ? RedefinitionIT.MOVED_RELAY : RedefinitionIT.CHANGED_RELAY));
            jvm.tell("run");
            cpu.record("--frequency", 5000, "--pid", jvm.pid(), "--duration", "3s").run().succeeded();
            assertEquals(isKilled ? 128 + 9 : 0, first.signal(isKilled ? "KILL" : "INT").finish().exit());
        }
        long running = Recorder.json(wall.recording()).getAsJsonArray("tiers").asList().stream().map(JsonElement::getAsJsonObject)
                .filter(tier -> !tier.get("tier").getAsString().matches("sleeping|paused|.*-wait"))
                .mapToLong(tier -> tier.get("samples").getAsLong()).sum();
        Expect.atLeast(1, running, "samples of running threads");
        Command.of("rm", "-r", wall.folder, cpu.folder).run().succeeded();
        return running;
    }

    private static Dump round(Jvm jvm, int number) throws IOException {
        Path file = Layout.dumpOf(jvm.pid());
        Attach.agent(jvm, WRITERS.get(number % WRITERS.size()).option(), "output=oprofile+codelog", "dir=" + LOGS);
        for (Path relay : List.of(RedefinitionIT.MOVED_RELAY, RedefinitionIT.CHANGED_RELAY)) {
            jvm.tell("redefine demo.Relay " + relay);
            jvm.tell("run");
            Command.of("flock", file, "sleep", "0.4").run().succeeded();
        }
        Attach.agent(jvm, "stop");
        Dump dump = Observe.closedDump(file);
        Expect.atLeast(1, dump.named(Workloads.CALLS_RUN).size(), "compilations of the redefined code");
        Files.deleteIfExists(Path.of(file + ".1"));
        Path log = LOGS.resolve("code-" + jvm.pid() + ".log");
        CodeLog parsed = CodeLog.parse(Io.bytes(log));
        assertTrue(parsed.closed());
        assertEquals(List.of("demo/Moved.java", "demo/Changed.java"), parsed.classes().stream()
                .filter(type -> type.name().equals("demo/Relay") && type.since() != 0).map(CodeLog.Type::source).distinct().toList());
        Files.delete(log);
        return dump;
    }

    private static Held typical(List<Held> rounds) {
        return new Held(median(rounds, Held::agentBytes), median(rounds, Held::descriptors), median(rounds, Held::residentBytes));
    }

    private static <T> long median(List<T> rounds, ToLongFunction<T> figure) {
        return rounds.stream().mapToLong(figure).sorted().skip(rounds.size() / 2).findFirst().orElseThrow();
    }
}
