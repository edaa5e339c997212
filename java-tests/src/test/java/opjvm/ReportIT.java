package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.GsonBuilder;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.Strictness;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import javax.xml.parsers.DocumentBuilderFactory;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Perf;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.w3c.dom.Document;
import org.w3c.dom.Element;
import org.w3c.dom.NodeList;

/** Every format of {@code opjvm report}, on one real recording that has been moved. */
@OnOneJdk
class ReportIT {
    private static final String THREAD = "a;b <&\"'>";
    /** Each method's name in the class file, and as reports show it. The JVM forbids {@code ;} and {@code <}. */
    private static final Map<String, String> METHODS = Map.of(
            "a&amp \"b\" 'c'", "a&amp \"b\" 'c'",
            "line\nesc\033\uffff", "line\\u{a}esc\\u{1b}\\u{ffff}",
            "\u540d(x) 12", "\u540d(x) 12");
    private static final String CONSTRUCTOR = "probe.Awkward.<init>";
    private static final List<String> NAMES = METHODS.values().stream().map(name -> "Odd." + name).toList();

    private static Path recording;
    private static long samples;

    @BeforeAll
    static void record() throws IOException {
        new Perf();
        Path folder = Scratch.folder("report");
        // With -Xcomp the awkward methods are compiled, and so have names, from their first call.
        Command.opjvm("record", "-o", folder.resolve("first"), "--", Jdk.tool("java"), "-Xcomp",
                "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Odd::*",
                "-XX:CompileCommand=compileonly,probe.Awkward::*", "-cp", Layout.workloadClasses(), "probe.Awkward",
                oddClass(folder), THREAD).run().succeeded();
        recording = Files.move(folder.resolve("first"), folder.resolve("moved"));
        samples = json().get("samples").getAsLong();
    }

    @Test
    void textIsOneScreen() {
        List<String> lines = report("--thread", THREAD).succeeded().stdout().lines().toList();
        assertTrue(lines.size() <= 45 && lines.stream().allMatch(line -> line.length() <= 100), lines::toString);
        for (String row : List.of(".*%  C[12].* probe.Awkward.spin\\(long\\)", ".* probe.Awkward.spin\\(int\\)",
                ".*%  Awkward.java:2[56] +" + CONSTRUCTOR, "tiers: .*c2.*", "threads: " + THREAD + " 100.0%")) {
            assertTrue(lines.stream().anyMatch(line -> line.matches(row)), () -> row + " is not in " + lines);
        }
        assertEquals(2, report("--top", 1).stdout().lines().filter(line -> line.matches("( *[\\d.]+% ){2}.*")).count());
    }

    @Test
    void jsonAccountsForEverySample() {
        JsonObject report = json();
        assertEquals(samples, sum(objects(report, "methods"), "self"));
        assertEquals(samples, sum(objects(report, "tiers"), "samples"));
        assertEquals(samples, sum(objects(report, "threads"), "samples"));
        assertContains(texts(objects(report, "threads"), "name"), List.of(THREAD));
        assertContains(texts(objects(report, "methods"), "name"), NAMES);
        long total = sum(objects(report, "methods").stream()
                .filter(method -> method.get("name").getAsString().equals(CONSTRUCTOR)).toList(), "total");
        assertEquals(total, json("--filter", CONSTRUCTOR).get("samples").getAsLong());
    }

    @Test
    void foldedHasOneStackToALine() {
        String folded = report("--format", "folded").succeeded().stdout();
        assertEquals(samples, folded.lines().mapToLong(line -> Long.parseLong(line.replaceAll(".* ", ""))).sum());
        for (String name : NAMES) {
            assertTrue(folded.contains(";" + name.replace(" 12", "\\u{20}12") + ";probe.Awkward.spin "), name);
        }
        assertTrue(folded.contains("probe.Awkward.work;" + CONSTRUCTOR + " "), folded);
    }

    @Test
    void theFlameGraphIsXml() throws Exception {
        Path file = recording.resolve("flamegraph.svg");
        Files.delete(file);
        assertEquals("wrote " + file + ": open it in a browser\n", report("--format", "svg").succeeded().stdout());
        DocumentBuilderFactory parsers = DocumentBuilderFactory.newInstance();
        parsers.setFeature("http://apache.org/xml/features/nonvalidating/load-external-dtd", false);
        Document svg = parsers.newDocumentBuilder().parse(file.toFile());
        List<String> tooltips = elements(svg, "title").stream().map(Element::getTextContent).toList();
        List<String> labels = tooltips.stream().map(text -> text.replaceFirst(" \\([^(]*\\)$", "")).toList();
        assertContains(labels, NAMES);
        assertContains(labels, List.of(CONSTRUCTOR, "probe.Awkward.spin(int)", "probe.Awkward.spin(long)"));
        assertEquals(Long.toString(samples), elements(svg, "svg").get(1).getAttribute("total_samples"));
        assertTrue(elements(svg, "g").stream()
                .anyMatch(group -> group.getAttribute("id").equals("legend") && group.getTextContent().contains("C2")));
    }

    @Test
    void theFirefoxProfileHasEverySampleWithItsTime() throws IOException {
        report("--format", "firefox").succeeded();
        List<JsonObject> threads = objects(parse(Files.readString(recording.resolve("firefox.json"))), "threads");
        assertEquals(samples, sum(threads.stream().map(each -> each.getAsJsonObject("samples")).toList(), "length"));
        JsonObject worker = threads.get(texts(threads, "name").indexOf(THREAD));
        assertContains(worker.getAsJsonArray("stringArray").asList().stream().map(JsonElement::getAsString).toList(),
                NAMES.stream().map(name -> name + "(long)").toList());
        assertTrue(worker.getAsJsonObject("samples").getAsJsonArray("timeDeltas").asList().stream()
                .allMatch(step -> step.getAsDouble() > 0));
    }

    @Test
    void theOutputsNameChoosesTheFormatUnlessOneIsGiven() throws IOException {
        Path file = Scratch.folder("report").resolve("x.svg");
        report("-o", file).succeeded();
        Expect.contains(Files.readString(file), "</svg>");
        report("-o", file, "--format", "json").succeeded();
        assertEquals(samples, parse(Files.readString(file)).get("samples").getAsLong());
    }

    @Test
    void jsonHasTheEventTheWeightsAndTheRealCpuTime() {
        JsonObject report = json();
        assertContains(List.of("cpu-clock nanoseconds", "cycles events"),
                List.of(report.get("event").getAsString() + " " + report.get("unit").getAsString()));
        assertEquals(report.get("weight").getAsLong(), sum(objects(report, "methods"), "self_weight"));
        Expect.atLeast(1000 * samples, report.get("weight").getAsLong(), "the sum of the periods");
        double sampled = (samples + report.get("lost_samples").getAsLong()) / 999.0;
        assertEquals(sampled, report.get("cpu_seconds").getAsDouble(), sampled / 3);
    }

    @Test
    void aFilterThatMatchesNothingSaysSoAndWritesNoPicture() {
        Path file = Scratch.folder("report").resolve("none.svg");
        assertFails(1, "whose name contains `nowhere`", report("--format", "svg", "-o", file, "--filter", "nowhere"));
        assertFalse(Files.exists(file));
        Result result = report("--format", "json", "--thread", "nobody");
        assertFails(1, "the threads are ", result);
        assertEquals(0, parse(result.stdout()).get("samples").getAsLong());
    }

    @Test
    void aCutDamagedOrNewerFileIsNamed() throws IOException {
        byte[] whole = Files.readAllBytes(recording.resolve("samples.bin"));
        byte[] damaged = whole.clone();
        damaged[100] ^= 1;
        byte[] newer = whole.clone();
        newer[8] = 4;
        Path copy = Scratch.folder("report");
        Files.copy(recording.resolve("recording.json"), copy.resolve("recording.json"));
        for (var bad : Map.of("is cut short", Arrays.copyOf(whole, whole.length - 1), "is damaged", damaged,
                "is of version 4, newer", newer).entrySet()) {
            Path file = Files.write(copy.resolve("samples.bin"), bad.getValue());
            Result result = Command.opjvm("report", copy, "--format", "folded").run();
            assertFails(2, file + " " + bad.getKey(), result);
            assertEquals("", result.stdout());
        }
    }

    @Test
    void theOutputNeverReplacesTheSamples() throws IOException {
        Path file = recording.resolve("samples.bin");
        byte[] before = Files.readAllBytes(file);
        assertFails(2, "is part of the recording", report("-o", file));
        assertArrayEquals(before, Files.readAllBytes(file));
    }

    @Test
    void aClosedPipeIsNoError() {
        // The report starts only once a write to the pipe has failed.
        String script = "set -o pipefail; { yes 2>/dev/null; \"$@\"; } | true";
        for (String format : List.of("text", "folded", "svg", "firefox", "json")) {
            assertEquals("", Command.of("bash", "-c", script, "bash", Layout.opjvm(), "report", recording, "--format",
                    format, "-o", "-").run().succeeded().stderr());
        }
    }

    @Test
    void aReadOnlyRecordingOpens() {
        List<Object> readOnly = List.of("unshare", "--map-root-user", "--mount", "sh", "-c",
                "mount --bind -o ro \"$0\" \"$0\" && exec \"$@\"", recording);
        assumeTrue(Command.of(readOnly, "true").run().exit() == 0, "cannot make a read-only mount here");
        String text = Command.of(readOnly, Layout.opjvm(), "report", recording).run().succeeded().stdout();
        Expect.contains(text, "probe.Awkward.spin");
        assertEquals(report().succeeded().stdout(), text);
        assertFails(2, "name another file with --output",
                Command.of(readOnly, Layout.opjvm(), "report", recording, "--format", "svg").run());
    }

    /** javac compiles stand-ins of the right lengths, which are then replaced in the class file. */
    private static Path oddClass(Path folder) throws IOException {
        List<String> names =
                METHODS.keySet().stream().map(name -> new String(name.getBytes(UTF_8), ISO_8859_1)).toList();
        List<String> standIns = IntStream.range(0, names.size())
                .mapToObj(i -> "Q" + i + "Q".repeat(names.get(i).length() - 2))
                .toList();
        StringBuilder source = new StringBuilder("public class Odd {");
        for (String name : standIns) {
            source.append("public static long " + name + "(long x) { return probe.Awkward.spin(x); }");
        }
        Path classes = Workloads.compile("-g", Files.writeString(folder.resolve("Odd.java"), source + "}"),
                Workloads.source("probe/Awkward.java"));
        String bytes = Files.readString(classes.resolve("Odd.class"), ISO_8859_1);
        for (int i = 0; i < names.size(); i++) {
            bytes = bytes.replace(standIns.get(i), names.get(i));
        }
        return Files.writeString(folder.resolve("Odd.class"), bytes, ISO_8859_1);
    }

    private static Result report(Object... args) {
        return Command.of(Layout.opjvm(), "report", recording, List.of(args)).run();
    }

    private static JsonObject json(Object... args) {
        Command command = Command.of(Layout.opjvm(), "report", recording, "--format", "json", List.of(args));
        return parse(command.run().succeeded().stdout());
    }

    private static JsonObject parse(String text) {
        return new GsonBuilder().setStrictness(Strictness.STRICT).create().fromJson(text, JsonObject.class);
    }

    private static List<JsonObject> objects(JsonObject parent, String field) {
        return parent.getAsJsonArray(field).asList().stream().map(JsonElement::getAsJsonObject).toList();
    }

    private static List<String> texts(List<JsonObject> objects, String field) {
        return objects.stream().map(object -> object.get(field).getAsString()).toList();
    }

    private static long sum(List<JsonObject> objects, String field) {
        return objects.stream().mapToLong(object -> object.get(field).getAsLong()).sum();
    }

    private static List<Element> elements(Document document, String tag) {
        NodeList nodes = document.getElementsByTagName(tag);
        return IntStream.range(0, nodes.getLength()).mapToObj(i -> (Element) nodes.item(i)).toList();
    }

    private static void assertContains(List<String> all, List<String> wanted) {
        assertTrue(all.containsAll(wanted), () -> wanted + " are not all in " + all);
    }

    private static void assertFails(int exit, String message, Result result) {
        assertTrue(result.exit() == exit && result.stderr().contains(message), result::toString);
    }
}
