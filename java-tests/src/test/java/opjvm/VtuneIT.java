package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.LongStream;
import opjvm.dump.Dump;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.Disassembly;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Observe;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.vtune.Code;
import opjvm.vtune.Collector;
import opjvm.vtune.Recording;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Real JVMs and a collector built on Intel's header. Each {@link Recording} has been held to that header's rules. */
class VtuneIT {
    private static final String CURE = "launch the JVM with `vtune -collect hotspots -- java ...`";

    private final Collector collector = new Collector();

    @ParameterizedTest
    @ValueSource(strings = {"-XX:TieredStopAtLevel=1", "-XX:-TieredCompilation"})
    void withNoOptionCallsHaveTheirLinesAtEachLevel(String compiler) {
        Dump dump = collector.around(Workloads.calls().flags(compiler)).run().dump();
        Region bytes = dump.last(Workloads.CALLS_RUN);
        Code run = collector.recording().last(Workloads.CALLS_RUN);
        List<List<List<String>>> places = Disassembly.calls(bytes).stream()
                .filter(call -> LinesIT.isToALeaf(call, bytes, dump))
                .map(call -> LongStream.range(call.address(), call.address() + Disassembly.Call.SIZE)
                        .mapToObj(run::placesAt).distinct().toList())
                .toList();
        assertEquals(List.of(
                List.of(List.of("demo/Calls.java:14")),
                List.of(List.of("demo/Calls.java:15", "demo/Relay.java:5")),
                List.of(List.of("demo/Calls.java:16"))), places);
        assertEquals("JVM compiled code", run.module());
    }

    @Test
    void mixIsAnInlineOfOuter() {
        Launch launch = Launch.compiling("demo.Hot", "outer", 1, 3).flags("-XX:-TieredCompilation");
        Run run = collector.around(launch.options("output=vtune", "names=dotted")).run();
        assertFalse(run.leftADump());
        Recording recording = collector.recording();
        Code outer = recording.last("demo.Hot.outer(JI)J");
        assertEquals(Set.of("demo.Mixer.mix(J)J"),
                outer.inlines().stream().map(Code::name).collect(Collectors.toSet()));
        Set<String> stacks = outer.inlines().stream()
                .flatMap(mix -> LongStream.range(mix.start(), mix.end()).mapToObj(outer::placesAt))
                .map(places -> String.join(" ", places))
                .collect(Collectors.toSet());
        assertTrue(stacks.containsAll(
                List.of("demo/Hot.java:8 demo/Mixer.java:8", "demo/Hot.java:8 demo/Mixer.java:9")), stacks::toString);
        Expect.none(stacks.stream().filter(s -> !s.matches("demo/Hot.java:8 demo/Mixer.java:([7-9]|11)")).toList(),
                "stacks outside mix");
        assertEquals("JVM stubs", recording.last("Interpreter").module());
    }

    @Test
    void aStormKeepsEveryRuleAndAgreesWithTheDumpOfTheSameRun() {
        // In the background, a busy machine's JIT would get through less of it.
        Run run = collector.around(Workloads.storm().flags("-Xbatch").options("output=oprofile+vtune")).run();
        Recording recording = collector.recording();
        assertEquals("", run.stderr());
        Expect.atLeast(1000, run.dump().methods().size(), "methods");
        Expect.atLeast(10_000, recording.inlines.size(), "inlines");
        Expect.atLeast(5, recording.loads.stream().mapToInt(Code::depth).max().orElseThrow(), "levels of inlines");
        assertSameRegions(run.dump(), recording);
        for (int i = 0; i < recording.loads.size(); i++) {
            Code code = recording.loads.get(i);
            run.dump().loads().get(i).lines().stream()
                    .filter(line -> line.number() != 0 && line.address() < code.end())
                    .forEach(line -> assertEquals(line.place(), code.placesAt(line.address()).stream()
                            .filter(place -> !place.endsWith(":0")).reduce("nowhere", (outer, inner) -> inner),
                            code::toString));
        }
    }

    @Test
    void unloadsCarryTheIdOfTheirLoad() {
        Dump dump = collector.around(Workloads.churn(600)).run().dump();
        Recording recording = collector.recording();
        Expect.atLeast(1, recording.unloads.stream().filter(code -> code.name().contains("/Gen")).count(), "unloads");
        assertSameRegions(dump, recording);
    }

    @Test
    void stopLeavesTheDumpOpenAndAnAttachResumesWithNewIds() {
        try (Jvm jvm = Attach.expectedBy(collector.around(Workloads.turnover())).start()) {
            jvm.tell("keep 900001");
            Attach.agent(jvm, "stop", "output=vtune");
            List<String> untilStop = collector.calls();
            assertEquals(count(untilStop, "load\t"), count(untilStop, "unload\t"), "stop withdraws every name");
            jvm.tell("keep 900002");
            jvm.awaitLoad(Workloads.generated(900002));
            assertEquals(0, Observe.dump(jvm).closes());
            assertEquals(untilStop, collector.calls());

            Attach.agent(jvm, "output=vtune");
            jvm.tell("keep 900003");
            // With nothing open and the events off, the exit must still bring the shutdown.
            Attach.agent(jvm, "stop");
            Run run = jvm.finish();
            assertEquals("", run.result().succeeded().stderr());
            assertEquals(1, run.dump().closes());
            Recording recording = collector.recording();
            assertEquals(List.of(2, 1, 1), List.of(900001, 900002, 900003).stream()
                    .map(number -> recording.named(Workloads.generated(number)).size()).toList());
            Expect.none(recording.live.values(), "regions left after stop");
        }
    }

    @Test
    void aFirstAttachFindsTheCollector() {
        try (Jvm jvm = Attach.expectedBy(collector.around(Workloads.puppet().unattached())).start()) {
            jvm.tell("work");
            Attach.agent(jvm, "when=profiling");
            assertEquals(1, jvm.finish().dump().closes());
            Recording recording = collector.recording();
            assertTrue(recording.live.containsKey(recording.last(Workloads.PUPPET_WORK).start()));
        }
    }

    @Test
    @OnOneJdk
    void whenProfilingWakesUnderVtuneAndRefusedEventsHarmNothing() {
        Run run = collector.around(Workloads.calls().options("when=profiling")).env("COLLECTOR_MODE", "refusing").run();
        assertEquals("", run.stderr());
        assertWhole(run.dump());
        assertSameRegions(run.dump(), collector.recording());
    }

    @Test
    @OnOneJdk
    void aCollectorThatIsNotSamplingIsSentNothing() {
        Launch launch = collector.around(Workloads.calls()).env("COLLECTOR_MODE", "idle");
        Run run = launch.run();
        assertEquals("", run.stderr());
        assertWhole(run.dump());
        assertEquals(List.of("initialize"), collector.calls());
        assertRefusedByName(launch, "not sampling");
        assertEquals(List.of("initialize", "initialize"), collector.calls());
    }

    @Test
    @OnOneJdk
    void askingForVtuneWithoutItSaysHowToLaunch() {
        assertRefusedByName(Workloads.calls().after("unset " + Collector.VARIABLE), Collector.VARIABLE + " is not set");
        assertRefusedByName(Workloads.calls().env(Collector.VARIABLE, ""), Collector.VARIABLE + " is not set");
    }

    @Test
    @OnOneJdk
    void aCollectorThatCannotBeLoadedLeavesTheDumpWhole() {
        checkUnusable(Scratch.folder("empty").resolve("libcollector.so"), "cannot load the collector");
        checkUnusable(Collector.library("-Dfflush=defined_nowhere"), "defined_nowhere");
    }

    @OnOneJdk
    @ParameterizedTest
    @ValueSource(strings = {"Initialize", "NotifyEvent"})
    void aCollectorThatLacksAFunctionLeavesTheDumpWhole(String function) {
        checkUnusable(Collector.library("-D" + function + "=Renamed"), "lacks " + function);
    }

    private void checkUnusable(Object library, String cause) {
        Launch launch = collector.around(Workloads.calls()).env(Collector.VARIABLE, library);
        Run run = launch.run();
        Expect.contains(Expect.only(run.messages("warning")), "no vtune output", library.toString(), cause, CURE);
        assertWhole(run.dump());
        assertRefusedByName(launch, cause);
        assertEquals(List.of(), collector.calls());
    }

    private static void assertRefusedByName(Launch launch, String cause) {
        Run run = launch.options("output=oprofile+vtune").attempt();
        assertNotEquals(0, run.result().exit());
        Expect.contains(Expect.only(run.messages("error")), "no vtune output", cause, CURE);
        assertFalse(run.leftADump());
    }

    /** The harness has already refused a dump with a fault. */
    private static void assertWhole(Dump dump) {
        assertFalse(dump.last(Workloads.CALLS_RUN).lines().isEmpty());
        assertEquals(1, dump.closes());
    }

    private static void assertSameRegions(Dump dump, Recording recording) {
        assertEquals(dump.loads().stream().map(r -> List.of(r.start(), r.size(), r.name())).toList(),
                recording.loads.stream().map(c -> List.of(c.start(), c.size(), c.name())).toList());
        assertEquals(dump.live().keySet(), recording.live.keySet());
    }

    private static long count(List<String> calls, String prefix) {
        return calls.stream().filter(call -> call.startsWith(prefix)).count();
    }
}
