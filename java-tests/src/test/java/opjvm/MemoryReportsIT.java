package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Every reader finds what {@code records.Hoard} allocates, leaks and caches. */
@OnOneJdk
@Isolated("Chromium takes both cores, and would starve the programs that other tests record")
class MemoryReportsIT {
    private static final int ROUNDS = 24;
    private static final long MIB = 1 << 20;

    private static Path recording;

    @BeforeAll
    static void record() {
        Recorder recorder = Recorder.withoutProfilers();
        recorder.record("-e", "alloc,live,malloc,native-live", "--alloc-interval", "32k", "--",
                Launch.of("records.Hoard", ROUNDS).unattached().flags("-Xmx256m").words()).run().succeeded();
        recording = recorder.recording();
    }

    @Test
    void theSummaryNamesTheClassOrTheAllocatorAndTheMethodBehindIt() {
        find("MiB/s\n(?s:.*)behind it\n.* MiB  long\\[]\n.* MiB    in records.Hoard.churn at Hoard.java:\\d+\n", report("alloc"));
        find("allocating function(?s:.*) MiB    in records.Hoard.leakOutside at Hoard.java:\\d+\n", report("malloc"));
        find("called from\n.*%  records.Hoard.churn at Hoard.java:", report("alloc", "--java", "--callers", "long[]"));
        JsonObject alloc = json("alloc");
        assertEquals(16 * ROUNDS * MIB, site(alloc, "churn").get("weight").getAsDouble(), 4 * ROUNDS * MIB);
        assertEquals("long[]", objects(alloc, "classes").get(0).get("name").getAsString());
        assertEquals(site(alloc, "churn").get("weight"), objects(alloc, "lines").get(0).get("self_weight"));
    }

    @Test
    void aLeakIsToldFromBothKindsOfCache() {
        JsonObject live = json("live");
        assertEquals("[\"grows\", \"level\", \"level\"]",
                List.of("leak", "fill", "refresh").stream().map(method -> site(live, method).get("trend")).toList().toString());
        assertTrue(site(live, "refresh").get("oldest").getAsDouble() < site(live, "fill").get("youngest").getAsDouble() / 2, live::toString);
        find("int\\[] in records.Hoard.leak at Hoard.java:\\d+\n.*█  grows, [\\d.]+ .iB/s; ages ", report("live"));
        find("in records.Hoard.leakOutside at Hoard.java:\\d+\n.*█  grows, ", report("native-live"));
    }

    @Test
    void foldedStacksAndTheFlameGraphWeighBytes() {
        long bytes = json("alloc").get("weight").getAsLong();
        assertEquals(bytes, Recorder.samples(Recorder.folded(recording), ""));
        String svg = report("alloc", "--format", "svg", "-o", "-");
        assertEquals(bytes, Long.parseLong(find(">all \\(([\\d,]+) bytes", svg).group(1).replace(",", "")));
        find(">long\\[] \\(\\d+ MiB, ", svg);
        long[] sum = {0};
        for (JsonObject thread : objects(parse(report("alloc", "--format", "firefox", "-o", "-")), "threads")) {
            thread.getAsJsonObject("samples").getAsJsonArray("weight").forEach(weight -> sum[0] += weight.getAsLong());
        }
        assertEquals(bytes, sum[0]);
    }

    @Test
    void pprofReadsThemAsHeapProfiles() {
        Path file = Scratch.folder("pprof").resolve("memory.pb.gz");
        for (String[] names : new String[][] {{"live", "inuse"}, {"alloc", "alloc"}}) {
            report(names[0], "-o", file);
            Expect.contains(PprofIT.pprof(file, "-top", "-unit=B"), "Type: " + names[1] + "_space\n",
                    " of " + json(names[0]).get("weight") + "B total");
        }
        String objects = PprofIT.pprof(file, "-top", "-sample_index=alloc_objects");
        assertEquals(16 * 1024 * ROUNDS, Long.parseLong(find("(?m)^ *(\\d+) .* long\\[]$", objects).group(1)), 4 * 1024 * ROUNDS);
        // pprof scales only a label that is a number.
        find("bytes: Total.*\\n.*: 1.02kB\\n", PprofIT.pprof(file, "-tags"));
    }

    @Test
    void annotateGivesTheAllocatingLineItsBytes() {
        String listing = Command.opjvm("annotate", recording, "--source", Layout.workloadSources()).run().succeeded().stdout();
        find("own lines.*\n.*% +\\d+ MiB  records.Hoard.churn +Hoard.java:\\d+ +sink = new long", listing);
    }

    @Test
    void aDiffAndThePagesShowBytes() {
        Recorder recorder = Recorder.withoutProfilers();
        recorder.record("-e", "live", "--alloc-interval", "32k", "--", Launch.of("records.Hoard", 4).unattached().words()).run().succeeded();
        String diff = Command.opjvm("diff", recorder.recording(), recording, "--event", "live").run().succeeded().stdout();
        find("in all: [\\d.]+ MiB, then [\\d.]+ MiB(?s:.*)  grew\n.*MiB\\* records.Hoard.leak\n", diff);
        assertFalse(diff.contains("* records.Hoard.fill"), diff);

        Path script = Layout.workloadSources().resolveSibling("browser/memory.test.js");
        Command.of(Programs.require("node"), "--test-reporter=dot", script).env(Map.of(
                "CHROMIUM", Programs.require("chromium").toString(),
                "OPJVM", Layout.opjvm().toString(),
                "RECORDING", recording.toString(),
                "EARLIER", recorder.recording().toString())).run().succeeded();
    }

    private static String report(String event, Object... options) {
        return Command.of(Layout.opjvm(), "report", recording, "--event", event, List.of(options)).run().succeeded().stdout();
    }

    private static JsonObject json(String event) {
        return parse(report(event, "--format", "json"));
    }

    private static JsonObject parse(String text) {
        return JsonParser.parseString(text).getAsJsonObject();
    }

    /** The method's largest. */
    private static JsonObject site(JsonObject report, String method) {
        return objects(report, "sites").stream().filter(site -> site.get("method").toString().equals("\"records.Hoard." + method + "\""))
                .findFirst().orElseThrow(() -> new AssertionError("no " + method + " in " + report.get("sites")));
    }

    private static List<JsonObject> objects(JsonObject report, String name) {
        return report.getAsJsonArray(name).asList().stream().map(JsonElement::getAsJsonObject).toList();
    }

    private static Matcher find(String regex, String text) {
        Matcher matcher = Pattern.compile(regex).matcher(text);
        assertTrue(matcher.find(), () -> "no " + regex + " in:\n" + text);
        return matcher;
    }
}
