package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import opjvm.dump.Region;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** Classes that come and go. One run for each writer serves all the checks. */
class ChurnIT {
    private static final int CLASSES = 1000;
    private static final Pattern CACHE_COUNTS = Pattern.compile("name cache: (\\d+) entries made by ClassLoad, "
            + "(\\d+) hits, (\\d+) misses, (\\d+) evictions, (\\d+) classes held");
    private static final Map<Writer, Run> RUNS = new ConcurrentHashMap<>();

    private static Run churn(Writer writer) {
        return RUNS.computeIfAbsent(writer, key -> Workloads.churn(CLASSES).writer(writer).options("debug").run());
    }

    @EachWriter
    void everyClassIsReportedUnderItsOwnName(Writer writer) {
        Run run = churn(writer);
        // A class may be gone before HotSpot posts its event, but few are.
        Expect.atLeast(CLASSES * 9 / 10, generated(run.dump().loads()), "classes with a compiled method");
        assertEquals(1, run.dump().closes());
        assertEquals(List.of(), run.messages("warning"));
        assertEquals("true\n", run.stdout());
    }

    @EachWriter
    void unloadsAreForwarded(Writer writer) {
        Expect.atLeast(CLASSES / 2, generated(churn(writer).dump().unloads()), "classes whose code was unloaded");
    }

    @EachWriter
    void debugLogsEachLoadAndUnload(Writer writer) {
        Run run = churn(writer);
        assertIterableEquals(
                run.dump().loads().stream()
                        .map(region -> String.format("load %#x %d %s", region.start(), region.size(), region.name()))
                        .sorted()
                        .toList(),
                logged(run, "load "));
        assertIterableEquals(
                run.dump().unloads().stream().map(r -> String.format("unload %#x", r.start())).sorted().toList(),
                logged(run, "unload ").stream().map(line -> line.replaceFirst(" from oprofile: .*", "")).toList());
        Expect.none(logged(run, "another agent replays"), "threads whose live loads were taken for a replay");
    }

    @Test
    void theCacheIsFedByClassLoadAndForgetsUnloadedClasses() {
        String line = Expect.only(logged(churn(Writer.BUILT_IN), "name cache: "));
        Matcher counts = CACHE_COUNTS.matcher(line);
        assertTrue(counts.matches(), line);
        long made = Long.parseLong(counts.group(1));
        long misses = Long.parseLong(counts.group(3));
        long evictions = Long.parseLong(counts.group(4));
        long held = Long.parseLong(counts.group(5));

        Expect.atLeast(CLASSES, made, "entries made by ClassLoad");
        // A method misses when it is first seen, and hits when it is inlined or compiled again.
        Expect.atLeast(generated(churn(Writer.BUILT_IN).dump().loads()), misses, "misses");
        Expect.atLeast(50, Long.parseLong(counts.group(2)), "hits");
        Expect.atLeast(CLASSES / 2, evictions, "evictions");
        assertTrue(evictions <= CLASSES, () -> "more evictions than classes were unloaded: " + line);
        // Early boot classes get no ClassLoad event, and are added on a miss.
        long addedOnDemand = held + evictions - made;
        assertTrue(addedOnDemand > 0, () -> "no class was added on demand: " + line);
        assertTrue(addedOnDemand < CLASSES / 2, () -> "evicted classes are still held: " + line);
    }

    private static long generated(List<Region> regions) {
        return regions.stream().map(Region::name)
                .filter(name -> name.matches("Ldemo/Gen\\d{6};applyAsLong\\(J\\)J")).distinct().count();
    }

    private static List<String> logged(Run run, String prefix) {
        return run.messages("debug").stream().filter(line -> line.startsWith(prefix)).sorted().toList();
    }
}
