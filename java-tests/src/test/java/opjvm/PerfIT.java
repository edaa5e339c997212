package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import opjvm.dump.Jitdump;
import opjvm.dump.Region;
import opjvm.harness.Command;
import opjvm.harness.Disassembly;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.OnPerfJdks;
import opjvm.harness.Perf;
import opjvm.harness.PerfFile;
import opjvm.harness.Samply;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** Profiles by the real perf, read by perf, binutils and samply. */
class PerfIT {
    private static final Pattern GENERATED = Pattern.compile("Gen(\\d{6})[;.]applyAsLong");
    private static final int CLASSES = 600;
    /** The kernel's share grows with the machine's load, through context switches. */
    private static final String USER_ONLY = "--all-user";

    private static Perf hotProfile;

    @Test
    @OnPerfJdks
    void reportNamesTheHotMethodAndAnnotateShowsItsCode() {
        Perf perf = hotProfile().inject();
        List<Perf.Row> rows = perf.rows();
        over(90, "Hot.outer from the jitdump", percent(rows, "demo.Hot.outer(long, int)"));
        String listing = perf.annotate("--symbol", rows.get(0).symbol());
        assertTrue(Pattern.compile("(?m)^ +\\d+\\.\\d+ +: +\\p{XDigit}+: +\\w*mul").matcher(listing).find(), listing);
    }

    @Test
    @OnOneJdk
    void samplyNamesTheHotMethod() {
        List<String> samples = Samply.importedSamples(hotProfile());
        over(90, "Hot.outer in samply", 100.0 * samples.stream().filter(Workloads.HOT_OUTER::equals).count()
                / samples.size());
    }

    @Test
    @OnOneJdk
    void theMapAloneNamesTheHotMethodAndWhatItInlined() {
        List<Perf.Row> rows = rowsFromMap();
        double inlined = percent(rows, Workloads.HOT_OUTER + "->Ldemo/Mixer;mix(J)J");
        over(50, "Mixer.mix in Hot.outer", inlined);
        over(90, "Hot.outer from the map", inlined + percent(rows, Workloads.HOT_OUTER));
    }

    @Test
    @OnPerfJdks
    void addr2lineGivesTheLinesOfTheCalls() {
        Perf perf = new Perf().record(Workloads.calls().options("output=jitdump")).inject();
        Jitdump dump = Jitdump.parse(Io.bytes(perf.jitdump()));
        List<Jitdump.Load> compilations =
                dump.loads().stream().filter(load -> load.region().name().equals(Workloads.CALLS_RUN)).toList();
        Expect.atLeast(2, compilations.size(), "compilations, by C1 and C2");
        for (Jitdump.Load load : compilations) {
            Region run = load.region();
            Path object = perf.folder().resolve("jitted-" + dump.pid() + "-" + load.index() + ".so");
            String symbol = Expect.only(Command.of("nm", object).run().succeeded().stdout().lines().toList());
            long shift = Long.parseLong(symbol.split(" ")[0], 16) - run.start();
            List<String> places = Disassembly.calls(run).stream()
                    .filter(call -> LinesIT.isToALeaf(call, run, dump.regions()))
                    .map(call -> placesOf(object, call.address() + shift))
                    .toList();
            assertEquals(LinesIT.CALL_LINES, places, object::toString);
        }
    }

    @Test
    @OnOneJdk
    void classesKeepTheirNamesWhereAddressesAreReused() {
        Perf perf = new Perf().record(Launch.of("demo.Churn", CLASSES, 1_500_000).options("output=jitdump")
                .flags("-Xbatch", "-XX:ReservedCodeCacheSize=8m")).inject();
        List<Region> loads = Jitdump.parse(Io.bytes(perf.jitdump())).regions().stream()
                .filter(region -> GENERATED.matcher(region.name()).find()).toList();
        long reusing = IntStream.range(0, loads.size())
                .filter(i -> loads.subList(0, i).stream().anyMatch(old -> takesOver(loads.get(i), old)))
                .mapToObj(i -> loads.get(i).name()).distinct().count();
        // More than may be missing, so that naming only an address's first holder fails.
        over(25, "classes at reused addresses", 100.0 * reusing / CLASSES);

        int[] sampled = GENERATED.matcher(perf.script("-F", "ip,sym")).results()
                .mapToInt(match -> Integer.parseInt(match.group(1))).toArray();
        over(95, "classes named", 100.0 * Arrays.stream(sampled).distinct().count() / CLASSES);
        // The classes run one after the other, so a sample under another's name is out of order.
        over(95, "samples in the order of their classes", 100.0 * longestAscent(sampled) / sampled.length);
    }

    /** A fixed amount of work, so that a busy machine does not raise the share of the JVM's start. */
    private static Launch hot() {
        return Launch.compiling("demo.Hot", "outer", 1, 2000).flags("-XX:-TieredCompilation");
    }

    private static Perf hotProfile() {
        if (hotProfile == null) {
            hotProfile = new Perf().record(hot().options("output=jitdump"), USER_ONLY);
        }
        return hotProfile;
    }

    private static List<Perf.Row> rowsFromMap() {
        Perf perf = new Perf().record(hot().options("output=perfmap,inline=yes").after("echo $$ >pid"), USER_ONLY);
        Path map = PerfFile.PERFMAP.path(Io.text(perf.folder().resolve("pid")).strip());
        try {
            return perf.rows("--no-demangle");
        } finally {
            Io.call(() -> Files.deleteIfExists(map));
        }
    }

    /** perf has a row for each compilation, and for each line of a map. */
    private static double percent(List<Perf.Row> rows, String symbol) {
        List<Perf.Row> named = rows.stream().filter(row -> row.symbol().equals(symbol)).toList();
        assertTrue(!named.isEmpty(), () -> "no " + symbol + " in " + rows.stream().limit(5).toList());
        return named.stream().mapToDouble(Perf.Row::percent).sum();
    }

    private static void over(int least, String what, double percent) {
        String figure = String.format("JDK %d, %s: %.1f%%", Jdk.FEATURE, what, percent);
        System.out.println(figure);
        assertTrue(percent > least, figure + ", expected over " + least);
    }

    /** The place of all the bytes of a call, or their several places joined by "+". */
    private static String placesOf(Path object, long call) {
        List<String> bytes = LongStream.range(call, call + Disassembly.Call.SIZE).mapToObj(Long::toHexString).toList();
        return String.join("+", Command.of("addr2line", "-e", object, bytes).run().succeeded().stdout().lines()
                .distinct().toList());
    }

    private static boolean takesOver(Region later, Region old) {
        return later.start() < old.end() && old.start() < later.end() && !later.name().equals(old.name());
    }

    /** The length of the longest subsequence that never falls. */
    private static int longestAscent(int[] classes) {
        int[] endingAtOrBelow = new int[CLASSES + 1];
        for (int number : classes) {
            int length = endingAtOrBelow[number] + 1;
            for (int above = number; above <= CLASSES && endingAtOrBelow[above] < length; above++) {
                endingAtOrBelow[above] = length;
            }
        }
        return endingAtOrBelow[CLASSES];
    }
}
