package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import opjvm.dump.Dump;
import opjvm.dump.Line;
import opjvm.dump.Region;
import opjvm.harness.Disassembly;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** Lines are checked on call instructions, the only ones for which HotSpot's debug information is exact. */
class LinesIT {
    static final List<String> CALL_LINES =
            List.of("demo/Calls.java:14", "demo/Relay.java:5", "demo/Calls.java:16");

    @EachWriter
    void callsMapToTheirLinesUnderC1(Writer writer) {
        checkCalls(Workloads.calls().flags("-XX:TieredStopAtLevel=1").writer(writer).run().dump());
    }

    @EachWriter
    void callsMapToTheirLinesUnderC2(Writer writer) {
        checkCalls(Workloads.calls().flags("-XX:-TieredCompilation").writer(writer).run().dump());
    }

    @Test
    void inlinedCodeBelongsToTheInnermostFile() {
        Dump dump = Launch.compiling("demo.Hot", "outer", 1, 3).flags("-XX:-TieredCompilation").run().dump();
        List<String> places = dump.last(Workloads.HOT_OUTER).lines().stream().map(Line::place).toList();
        assertTrue(places.containsAll(List.of("demo/Mixer.java:8", "demo/Mixer.java:9")), places::toString);
        Expect.none(places.stream().filter(place -> !place.matches("demo/(Hot|Mixer).java:([5-9]|1[01])")).toList(),
                "lines outside outer and mix");
    }

    private static void checkCalls(Dump dump) {
        Region run = dump.last(Workloads.CALLS_RUN);
        List<Disassembly.Call> calls =
                Disassembly.calls(run).stream().filter(call -> isToALeaf(call, run, dump)).toList();
        assertEquals(CALL_LINES, placesOf(calls, run), () -> calls + " in " + run.lines());

        // The usual mistake is a table that is one entry off. This check has to notice it.
        assertNotEquals(CALL_LINES, placesOf(calls, shifted(run, 1)));
        assertNotEquals(CALL_LINES, placesOf(calls, shifted(run, -1)));
    }

    /** A static call leads to HotSpot's resolver at first, then to the callee or to the caller's own stub for it. */
    static boolean isToALeaf(Disassembly.Call call, Region caller, Dump dump) {
        return isToALeaf(call, caller, dump.loads());
    }

    static boolean isToALeaf(Disassembly.Call call, Region caller, List<Region> loads) {
        return caller.contains(call.target()) && call.target() != call.address() + Disassembly.Call.SIZE
                || loads.stream()
                        .filter(region -> region.contains(call.target()))
                        .anyMatch(region -> region.name().matches("Ldemo/Calls;leaf.*|.*resolve_static_call.*"));
    }

    /** For each call, the place of all its bytes, or their several places joined by "+". */
    private static List<String> placesOf(List<Disassembly.Call> calls, Region region) {
        return calls.stream()
                .map(call -> LongStream.range(call.address(), call.address() + Disassembly.Call.SIZE)
                        .mapToObj(address -> region.lineAt(address).map(Line::place).orElse("nowhere"))
                        .distinct()
                        .collect(Collectors.joining("+")))
                .toList();
    }

    private static Region shifted(Region region, int by) {
        List<Line> lines = region.lines();
        return region.withLines(IntStream.range(0, lines.size())
                .mapToObj(i -> {
                    Line other = lines.get(Math.max(0, Math.min(lines.size() - 1, i + by)));
                    return new Line(lines.get(i).address(), other.file(), other.number());
                })
                .toList());
    }
}
