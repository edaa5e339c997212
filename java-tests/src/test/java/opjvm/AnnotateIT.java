package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipFile;
import opjvm.dump.Samples;
import opjvm.harness.Command;
import opjvm.harness.Disassembly;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Pace;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** {@code opjvm annotate}, on recordings of real JVMs. */
@OnOneJdk
@Isolated("while operf ends, the dumps of finished JVMs are missing for a moment")
class AnnotateIT {
    private static final String MULTIPLICATION = "Mixer.java:8  x = x * 6364136223846793005L + round;";
    private static final Pattern INSTRUCTION = Pattern.compile("(?:.*% +([\\d,]+))?[ |+>-]+(\\p{XDigit}{8,})  (.*?)(?: +# (.*))?");

    /** With the rows above its run: the inline stack and the source line. */
    private record Instruction(String heading, long samples, String address, String text, String target) {}

    @Test
    void theMultiplicationIsBeneathItsLineUnderTheKernel() throws IOException {
        Path recording = record(Recorder.withKernel(), hot());
        assertHasItsInstructions(recording);
        String listing = annotate(recording, "--top", 1).succeeded().stdout();
        assertEquals(instructions(listing).stream().mapToLong(Instruction::samples).max().orElseThrow(),
                Long.parseLong(listing.replaceAll("(?s).*hottest instructions in the regions below\n +\\S+% +([\\d,]+) .*", "$1").replace(",", "")));

        String withoutSource = annotate(recording, "Mixer.mix").succeeded().stdout();
        Expect.contains(withoutSource, "Hot.outer:8 > Mixer.mix:8", Disassembly.IS_AARCH64 ? "madd" : "imul",
                "no source for demo/Mixer.java", "--source FOLDER");
        Path project = Scratch.folder("project");
        String text = "\uFEFF" + Files.readString(Workloads.source("demo/Mixer.java")).replace("\n", "\r\n");
        Path file = Files.writeString(Files.createDirectories(project.resolve("core/src/main/java/demo")).resolve("Mixer.java"), text);
        Command inProject = Command.opjvm("annotate", recording).in(project);
        Expect.contains(inProject.run().stdout(), "Mixer.java:8  [newer than the recording] x = x * ");
        Files.setLastModifiedTime(file, Files.getLastModifiedTime(recording.resolve("recording.json")));
        Expect.contains(inProject.run().stdout(), MULTIPLICATION, "\nsource: " + file.getParent().getParent().toRealPath() + "\n");

        assertRefused(1, "no sample has a method whose name contains `Blender`", annotate(recording, "Blender"));
        assertRefused(1, "no sample is from a thread that matches", annotate(recording, "--thread", "nobody"));
        assertRefused(2, "give --source a folder, or a jar", annotate(recording, "--source", file));
    }

    @Test
    void theMultiplicationIsBeneathItsLineUnderOperf() throws IOException {
        assertHasItsInstructions(record(Recorder.withOperf(), hot()));
    }

    /** Call instructions have exact lines, whether or not they were sampled. */
    @Test
    void callsAreNamedAndHaveTheirLines() throws IOException {
        // A count and not a time, so that each callee gets its samples on a busy machine too.
        Path driver = Files.writeString(Scratch.folder("driver").resolve("Driver.java"), """
                package demo;
                class Driver { public static void main(String[] args) { for (int i = 0; i < 100_000_000; i++) Calls.run(i); } }""");
        Path classes = Workloads.compile("-g", driver, Workloads.source("demo/Calls.java"), Workloads.source("demo/Relay.java"));
        Path recording = record(Recorder.withKernel(), Launch.of("demo.Driver").classPathFirst(classes).unattached()
                .flags("-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,demo.Calls::*",
                        "-XX:CompileCommand=quiet"));
        List<Instruction> all = instructions(annotate(recording, "Calls.run", "--whole", "--top", 1).succeeded().stdout());
        assertEquals(List.of("Calls.run:14 demo.Calls.leafA", "Calls.run:15 > Relay.forward:5 demo.Calls.leafB", "Calls.run:16 demo.Calls.leafC"),
                all.stream().filter(it -> it.text.matches("(call|bl) .*") && it.target != null && it.target.contains("leaf"))
                        .map(it -> it.heading.strip() + " " + it.target).toList());
        assertTrue(all.stream().anyMatch(it -> it.text.matches("(jmp|br?) .*") && it.target != null && it.target.contains("rethrow")), all::toString);
    }

    @Test
    void codeWhoseTimeIsAllInAStubIsWarmToo() throws IOException {
        Path copier = Files.writeString(Scratch.folder("copier").resolve("Copier.java"), """
                package demo;
                class Copier {
                    static final long[] FROM = new long[1 << 20], TO = new long[1 << 20];
                    static void copy(int length) { System.arraycopy(FROM, 0, TO, 0, length); }
                    public static void main(String[] args) { for (int i = 0; i < 20_500; i++) copy(i < 20_000 ? 100 : 1 << 20); }
                }""");
        Path recording = record(Recorder.withKernel(), Launch.of("demo.Copier").classPathFirst(Workloads.compile("-g", copier))
                .unattached().flags("-Xbatch", "-XX:-TieredCompilation", "-XX:CompileCommand=dontinline,demo.Copier::copy"));
        String text = annotate(recording, "Copier.copy", "--java", "--top", 1).succeeded().stdout();
        assertFalse(text.contains("lines only of its sampled instructions"), text);
        assertTrue(instructions(text).stream().allMatch(it -> it.heading.contains("Copier.")), text);
        Expect.contains(text, "==== demo.Copier.copy, c2: ");
    }

    @Test
    void interpretedMethodsShowTheirLinesAndTheJdksVersionIsRecorded() throws IOException {
        Path recording = record(Recorder.withKernel(), Launch.of("demo.Hot", 500 * Pace.SLOWDOWN).flags("-Xint").unattached());
        String text = annotate(recording, "--source", Layout.workloadSources()).succeeded().stdout();
        Expect.contains(text, "no instructions: ", "==== interpreted: ", "x = x * 6364136223846793005L + round;");
        String version = Pattern.compile("Runtime Environment.*\\(build (.*)\\)")
                .matcher(Command.of(Jdk.tool("java"), "-version").run().stderr()).results().findFirst().orElseThrow().group(1);
        assertEquals(List.of(version), Samples.jdkVersions(Files.readAllBytes(recording.resolve("samples.bin"))));
    }

    @Test
    void theFirstReleasesRecordingShowsItsLinesAndSaysWhatItLacks() throws IOException {
        Path recording = Scratch.folder("old");
        try (ZipFile zip = new ZipFile(Layout.fixture("5afa6db", "perf.zip").toFile())) {
            for (String name : List.of("recording.json", "samples.bin")) {
                Files.copy(zip.getInputStream(zip.getEntry(name)), recording.resolve(name));
            }
        }
        Expect.contains(annotate(recording, "--source", Layout.workloadSources()).succeeded().stdout(),
                "x = x * 6364136223846793005L + round;", "the recording lacks the machine code");
    }

    private static void assertHasItsInstructions(Path recording) throws IOException {
        String whole = assertShowsHot(recording);
        long start = Long.parseUnsignedLong(find(" bytes at (\\w+)", whole).group(1), 16);
        assertAgreesWithObjdump(Disassembly.listing(Samples.code(Files.readAllBytes(recording.resolve("samples.bin")), start), start), whole);
    }

    /** Returns the whole listing of the hottest compilation. */
    static String assertShowsHot(Path recording) {
        String text = annotate(recording, "--source", Layout.workloadSources(), "--top", 1).succeeded().stdout();
        Expect.contains(text, "==== demo.Hot.outer, c2: ");
        assertTrue(instructions(text).stream().anyMatch(it -> it.text.matches("(i?mul|madd) .*")
                && it.heading.equals("Hot.outer:8 > Mixer.mix:8\n" + MULTIPLICATION + "\n")), text);

        String whole = annotate(recording, "--top", 1, "--whole").succeeded().stdout();
        List<Instruction> all = instructions(whole);
        assertEquals(number(find("c2: .*%, (.*) samples", whole).group(1)), all.stream().mapToLong(Instruction::samples).sum());
        assertFalse(all.stream().anyMatch(it -> it.heading.isEmpty()), whole);
        return whole;
    }

    static void assertAgreesWithObjdump(String listing, String whole) {
        List<String> expected = new ArrayList<>(Disassembly.rows(listing));
        List<String> found = new ArrayList<>();
        for (Instruction it : instructions(whole)) {
            if (it.text.startsWith(".xword") && found.get(found.size() - 1).endsWith("br x8")) {
                // objdump reads a trampoline's address as two instructions.
                expected.subList(found.size(), found.size() + 2).clear();
            } else {
                found.add(it.address + " " + Disassembly.plain(it.text));
            }
        }
        Expect.atLeast(30, expected.size(), "instructions");
        assertEquals(expected, found);
    }

    private static List<Instruction> instructions(String text) {
        List<Instruction> all = new ArrayList<>();
        String heading = "";
        boolean isInRun = true;
        for (String row : text.lines().dropWhile(it -> !it.startsWith("---- region")).takeWhile(it -> !it.startsWith("====")).toList()) {
            Matcher it = INSTRUCTION.matcher(row);
            if (it.matches()) {
                all.add(new Instruction(heading, it.group(1) == null ? 0 : number(it.group(1)), it.group(2), it.group(3), it.group(4)));
            } else if (row.startsWith(" ")) {
                heading = (isInRun ? "" : heading) + row.replaceFirst("^[ |]+", "") + "\n";
            }
            isInRun = it.matches() || !row.startsWith(" ");
        }
        return all;
    }

    private static Launch hot() {
        return Launch.compiling("demo.Hot", "outer", 1, 500 * Pace.SLOWDOWN).flags("-XX:-TieredCompilation").unattached();
    }

    private static Path record(Recorder recorder, Launch launch) {
        recorder.record("--", launch.words()).run().succeeded();
        return recorder.recording();
    }

    private static Result annotate(Object... args) {
        return Command.opjvm(Stream.concat(Stream.of("annotate"), Stream.of(args)).toArray()).in(Scratch.folder("empty")).run();
    }

    private static void assertRefused(int exit, String message, Result result) {
        assertEquals(List.of(exit, ""), List.of(result.exit(), result.stdout()), result::toString);
        Expect.contains(result.stderr(), message);
    }

    private static MatchResult find(String regex, String text) {
        return Pattern.compile(regex).matcher(text).results().findFirst().orElseThrow(() -> new AssertionError(text));
    }

    private static long number(String grouped) {
        return Long.parseLong(grouped.replace(",", ""));
    }
}
