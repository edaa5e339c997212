package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.OffsetDateTime;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** Go's own pprof reads {@code --format pprof}, and finds in it what {@code --format json} has. */
@OnOneJdk
class PprofIT {
    private static final String THREAD = "a;b <&>";
    /** Flat and cumulative value, and name. */
    private static final Pattern TOP_ROW =
            Pattern.compile("(?m)^ *(\\d+)(?:ns)? +\\S+% +\\S+% +(\\d+)(?:ns)? +\\S+%  (.*?)(?: \\((?:partial-)?inline\\))?$");
    private static final Pattern SOURCE_ROW = Pattern.compile("(?m)^ *(\\d+|\\.) +(\\d+) +(\\d+):");

    private static Path file;
    private static JsonObject report;

    @BeforeAll
    static void record() {
        Programs.require("go");
        Recorder recorder = Recorder.withKernel();
        Path source = Scratch.folder("odd").resolve("Odd.java");
        Io.call(() -> Files.writeString(source, """
                public class Odd {
                    public static long call(long x) { for (int i = 0; i < 1_000_000; i++) { x = mix(x); } return x; }
                    public static long mix(long x) { return x * 6364136223846793005L + (x >>> 29); }
                    public static long relay(long x) { return probe.Awkward.spin(x); }
                }"""));
        Path odd = Workloads.compile("-g", source, Workloads.source("probe/Awkward.java")).resolve("Odd.class");
        recorder.record("--", Jdk.tool("java"), "-Xbatch", "-cp", Layout.workloadClasses(), "probe.Awkward", odd, THREAD)
                .run().succeeded();
        file = recorder.recording().resolve("profile.pb.gz");
        Expect.contains(Command.opjvm("report", recorder.recording(), "--format", "pprof").run().succeeded().stdout(),
                "wrote " + file);
        report = Recorder.json(recorder.recording());
    }

    @Test
    void topHasEveryMethodWithItsSamplesAndItsTime() {
        String samples = top(file, "-sample_index=samples");
        Expect.contains(samples, " of " + report.get("samples") + " total", "  probe.Awkward.<init>(long)",
                "  probe.Awkward.spin(int)", "  probe.Awkward.spin(long)", "  probe.Awkward.main(String[])");
        assertEquals(methods(report, ""), rows(samples));

        String time = top(file, "-unit=ns");
        Expect.contains(time, "Type: cpu\n", "Duration: ", " of " + report.get("weight") + "ns total");
        assertEquals(methods(report, "_weight"), rows(time));
    }

    @Test
    void anInlinedMethodIsPartOfItsCallersLocation() {
        Map<String, JsonObject> odd = objects(report, "methods").stream().filter(it -> text(it, "name").startsWith("Odd."))
                .collect(Collectors.toMap(it -> text(it, "name"), it -> it));
        long inlined = odd.get("Odd.mix").getAsJsonObject("self_as").entrySet().stream()
                .filter(kind -> kind.getKey().endsWith("inlined")).mapToLong(kind -> kind.getValue().getAsLong()).sum();
        Expect.atLeast(1, inlined, "inlined samples");
        JsonObject caller = odd.get("Odd.call");
        String row = "Odd.call(long) " + (caller.get("self").getAsLong() + inlined) + " " + caller.get("total");
        List<String> rows = rows(top(file, "-sample_index=samples", "-noinlines"));
        assertTrue(rows.contains(row), () -> row + " is not in " + rows);
    }

    @Test
    void listPutsTheSamplesOnTheirLines() {
        String list = pprof(file, "-sample_index=samples", "-source_path=" + Layout.workloadSources(), "-list=Awkward.spin");
        Expect.contains(list, "probe.Awkward.spin(int) in probe/Awkward.java", "x = x * 1103515245");
        Map<Integer, String> expected = new TreeMap<>();
        Map<Integer, String> found = new TreeMap<>();
        objects(report, "lines").stream().filter(line -> text(line, "method").equals("probe.Awkward.spin"))
                .forEach(line -> expected.put(line.get("line").getAsInt(), line.get("self") + " " + line.get("total")));
        SOURCE_ROW.matcher(list).results()
                .forEach(row -> found.put(Integer.valueOf(row.group(3)), row.group(1).replace('.', '0') + " " + row.group(2)));
        Expect.atLeast(2, expected.size(), "lines");
        assertEquals(expected, found);
    }

    @Test
    void aThreadsLabelSelectsWhatItsFilterDoes() {
        Path filtered = Scratch.folder("pprof").resolve("thread.pprof");
        Command.opjvm("report", file.getParent(), "--thread", THREAD, "-o", filtered).run().succeeded();
        String top = top(filtered, "-unit=ns");
        assertTrue(top.contains("probe.Awkward.spin(int)") && !top.contains("probe.Awkward.main"), top);
        assertEquals(rows(top), rows(top(file, "-unit=ns", "-tagfocus=thread=" + THREAD)));
    }

    @Test
    void theProfileHasItsDateAndTheBuildIdOfTheJvm() {
        String raw = pprof(file, "-raw");
        Matcher time = Pattern.compile("(?m)^Time: (\\S+) (\\S+) ([-+]\\d\\d)(\\d\\d)").matcher(raw);
        assertTrue(time.find(), raw);
        Instant date = OffsetDateTime.parse(time.group(1) + "T" + time.group(2) + time.group(3) + ":" + time.group(4)).toInstant();
        assertTrue(!date.isBefore(Instant.parse(text(report, "started"))) && date.isBefore(Instant.now()), date::toString);
        Expect.contains(raw, "libjvm.so " + Jdk.buildId() + " ");
    }

    @Test
    void anOldRecordingHasOnlyCounts() {
        Path old = Scratch.folder("operf");
        Command.of(Jdk.tool("jar"), "xf", Layout.fixture("5afa6db", "operf.zip")).in(old).run().succeeded();
        Command.opjvm("report", old, "--format", "pprof").run().succeeded();
        assertEquals(methods(Recorder.json(old), ""), rows(top(old.resolve("profile.pb.gz"))));
    }

    private static String top(Path profile, String... options) {
        return pprof(profile, Stream.concat(Stream.of("-top", "-nodefraction=0"), Stream.of(options)).toArray(String[]::new));
    }

    /** Go builds pprof from its own sources at the first use. It must fetch nothing, and have no complaint. */
    static String pprof(Path profile, String... options) {
        Result result = Command.of(Programs.require("go"), "tool", "pprof", List.of(options), profile)
                .env(Map.of("GOPROXY", "off", "GOTOOLCHAIN", "local", "GOFLAGS", "")).run().succeeded();
        assertEquals("", result.stderr());
        return result.stdout();
    }

    /** It tells namesakes apart, and may have any name, such as {@code vdso}. */
    private static String withoutLibrary(String name) {
        return name.replaceFirst(" \\[\\S+\\]$", "");
    }

    /** Sorted by name. */
    private static List<String> rows(String top) {
        return TOP_ROW.matcher(top).results()
                .map(row -> withoutLibrary(row.group(3)) + " " + row.group(1) + " " + row.group(2))
                .sorted().toList();
    }

    private static List<String> methods(JsonObject report, String suffix) {
        return objects(report, "methods").stream().map(method -> withoutLibrary(text(method, "name")) + text(method, "parameters") + " "
                + method.get("self" + suffix) + " " + method.get("total" + suffix)).sorted().toList();
    }

    private static List<JsonObject> objects(JsonObject report, String name) {
        return report.getAsJsonArray(name).asList().stream().map(JsonElement::getAsJsonObject).toList();
    }

    private static String text(JsonObject object, String name) {
        return object.get(name).getAsString();
    }
}
