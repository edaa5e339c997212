package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Importer;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** No secret of a command gets into a recording or a report, unless {@code --keep-command} asks for it. */
@OnOneJdk
class SecretsIT {
    private static final String SECRET = "hunter2";
    private static final String ADDRESS = "jdbc:postgresql://db/shop?password=" + SECRET;
    private static final Pattern PAGE_DATA = Pattern.compile("<script [^>]*text/plain\">([^<]+)<");
    /** All that shows the command. */
    private static final Set<String> SHOWN = Set.of("recording.json", "report.html", "flamegraph.svg", "printed", "report text",
            "report html", "report svg", "report firefox", "report pprof", "report json", "diff text", "diff json", "diff html",
            "annotate");

    /** The first secret is early enough for every heading, however short. */
    private static List<Object> words(String... flags) {
        List<Object> words = discreet(flags).words();
        words.set(0, "java");
        words.add(1, "-Ddb.password=" + SECRET);
        return words;
    }

    private static Recorder recorder(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        recorder.environment.putAll(Map.of("TOKEN", SECRET, "PATH", Jdk.HOME.resolve("bin") + ":" + System.getenv("PATH")));
        return recorder;
    }

    private static Launch discreet(String... flags) {
        return Launch.of("probe.Discreet", "--token", SECRET, ADDRESS).unattached().flags("-Ddb.url=" + ADDRESS).flags(flags);
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void aCommandKeepsItsSecrets(String sampler) {
        Recorder recorder = recorder(sampler);
        Result result = recorder.record("--", words()).run().succeeded();
        assertEquals(Set.of(), leaks(recorder.recording(), result));
        assertEquals("java -Ddb.password=*** -XX:+Use" + Jdk.COLLECTOR + "GC -Xmx512m -Ddb.url=*** -cp "
                + Layout.workloadClasses() + " probe.Discreet ***", command(recorder.recording()));
    }

    @Test
    void soDoesOneBehindAShellOrAWrapper() {
        Recorder recorder = recorder("timer");
        String line = words().stream().map(word -> "'" + word + "'").collect(Collectors.joining(" "));
        Result result = recorder.record("--", "env", "TOKEN=" + SECRET, "sh", "-c", line).run().succeeded();
        assertEquals(Set.of(), leaks(recorder.recording(), result));
        assertEquals("env *** sh ***", command(recorder.recording()));
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void soDoesARunningJvm(String sampler) {
        Recorder recorder = recorder(sampler);
        try (Jvm jvm = discreet("-Dstay=true", "-Ddb.password=" + SECRET).env("TOKEN", SECRET).start()) {
            jvm.process().expect("ready");
            Result result = recorder.record("--pid", jvm.pid(), "--duration", "0.5").run().succeeded();
            recorder.record("--pid", jvm.pid(), "--duration", "0.1", "--keep-command", "-o", "whole").run().succeeded();
            jvm.finish().result().succeeded();
            assertEquals(Set.of(), leaks(recorder.recording(), result));
            Expect.contains(command(recorder.folder.resolve("whole")), "-Ddb.password=" + SECRET, "--token " + SECRET, ADDRESS);
        }
    }

    @Test
    void keepCommandShowsThemAndARecordingWithoutItsMarkDoesNot() throws IOException {
        Recorder recorder = recorder("timer");
        Result result = recorder.record("--keep-command", "--", words()).run().succeeded();
        assertEquals(SHOWN, leaks(recorder.recording(), result));
        assertEquals(words().stream().map(Object::toString).collect(Collectors.joining(" ")), command(recorder.recording()));

        Path manifest = recorder.recording().resolve("recording.json");
        JsonObject older = JsonParser.parseString(Io.text(manifest)).getAsJsonObject();
        assertTrue(older.remove("keep_command").getAsBoolean());
        Files.writeString(manifest, older.toString());
        assertEquals(Set.of("recording.json", "report.html", "flamegraph.svg", "printed"), leaks(recorder.recording(), result));
        assertEquals(older.toString(), Io.text(manifest));
    }

    @Test
    void aCommandThatCannotRunIsNotRepeated() {
        RecordIT.refused(recorder("timer"), 2, "cannot run TOKEN=***: no such", "--", "TOKEN=" + SECRET, "java");
        RecordIT.refused(recorder("timer"), 2, "cannot run java ***: no such", "--", "java a.Main " + SECRET);
    }

    @Test
    void anImportKeepsThemToo() {
        Recorder.withPerf();
        Importer importer = new Importer();
        Command.of("perf", "record", "--no-bpf-event", "--no-buildid-cache", "-k", "mono", "-e", "cpu-clock", "-F", 499,
                "--call-graph", "dwarf", "--", words("-agentpath:" + Layout.agent() + "=output=codelog,dir=."))
                .env(importer.environment).in(importer.folder).run().succeeded();
        Importer.Imported hidden = importer.imports("perf.data");
        assertEquals(Set.of(), leaks(hidden.recording(), hidden.text()));
        Importer.Imported whole = importer.imports("--keep-command", "perf.data");
        assertEquals(SHOWN, leaks(whole.recording(), whole.text()));
    }

    /** Such a number is no longer a word of the command, but an operand in the hottest loop. */
    @Test
    void aConstantThatTheJitHasCompiledInIsNotOnThePage() {
        Recorder recorder = recorder("timer");
        for (String option : List.of("--frequency=999", "--keep-command")) {
            Path recording = Scratch.folder("pin");
            recorder.record(option, "-o", recording, "--", words("-Dpin=" + 0x5ec7)).run().succeeded();
            Expect.contains(Command.opjvm("annotate", recording).run().succeeded().stdout(), "0x5ec7,");
            assertEquals(option.equals("--keep-command"), unpacked(recording.resolve("report.html")).contains("0x5ec7,"), option);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"timer", "perf"})
    void filesWithMachineCodeOrStacksArePrivateUnderAnyUmask(String sampler) {
        Recorder recorder = recorder(sampler);
        recorder.environment.put("SUDO_UID", "4321");
        recorder.under(List.of("sh", "-c", "umask 0; exec \"$@\"", "sh"), sampler.equals("perf") ? List.of("--keep-raw") : List.of(),
                "--", words()).run().succeeded();
        assertEquals(List.of("flamegraph.svg", "profiler.log", "recording.json", "report.html"), open(recorder.recording()));
        assertEquals(sampler.equals("perf"), Files.exists(recorder.recording().resolve("perf.data")));
        if (System.getProperty("user.name").equals("root")) {
            assertEquals(4321, Io.call(() -> Files.getAttribute(recorder.recording().resolve("samples.bin"), "unix:uid")));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theStacksThatAKillLeavesArePrivateAndGoOnceTheyAreNamed(boolean keepsRaw) {
        Recorder recorder = recorder("perf");
        Path recording = recorder.recording();
        try (Jvm jvm = discreet("-Dstay=true").start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--pid", jvm.pid(), keepsRaw ? List.of("--keep-raw") : List.of()).start()) {
                RecordPidIT.awaitSamples(recording, jvm.pid());
                ProcessHandle perf = Expect.only(ProcessHandle.of(record.pid()).orElseThrow().children().toList());
                record.signal("KILL").finish();
                Await.until(() -> perf.info().command().isEmpty(), () -> "perf to end");
            }
        }
        assertTrue(Files.exists(recording.resolve("perf.data")) && !open(recording).contains("perf.data"));
        Expect.atLeast(1, Recorder.samples(Recorder.folded(recording), "Discreet"), "samples");
        assertEquals(keepsRaw, Files.exists(recording.resolve("perf.data")));
    }

    /** The files that other users may read. */
    private static List<String> open(Path folder) {
        return Recorder.names(folder).stream()
                .filter(name -> ((int) Io.call(() -> Files.getAttribute(folder.resolve(name), "unix:mode")) & 0077) != 0).toList();
    }

    private static String command(Path recording) {
        return Recorder.json(recording).getAsJsonArray("command").asList().stream().map(word -> word.getAsString())
                .collect(Collectors.joining(" "));
    }

    private static Set<String> leaks(Path recording, Result made) {
        return leaks(recording, made.stdout() + made.stderr());
    }

    /** The files of a recording, and the outputs of its readers, that hold the secret. */
    private static Set<String> leaks(Path recording, String printed) {
        Map<String, String> texts = new TreeMap<>(Map.of("printed", printed));
        Recorder.names(recording).forEach(name -> texts.put(name, unpacked(recording.resolve(name))));
        Stream.of("text", "html", "folded", "svg", "firefox", "pprof", "jfr", "otlp", "json")
                .forEach(format -> texts.put("report " + format, written("report", recording, "--format", format)));
        Stream.of("text", "json", "html")
                .forEach(format -> texts.put("diff " + format, written("diff", recording, recording, "--format", format)));
        Result listing = Command.opjvm("annotate", recording).run().succeeded();
        texts.put("annotate", listing.stdout() + listing.stderr());
        texts.values().removeIf(text -> !text.contains(SECRET));
        return texts.keySet();
    }

    private static String written(Object... args) {
        Path file = Scratch.folder("output").resolve("output");
        Result result = Command.of(Layout.opjvm(), List.of(args), "--output", file).run().succeeded();
        return unpacked(file) + result.stdout() + result.stderr();
    }

    /** A file's bytes, and all that is packed in them. */
    private static String unpacked(Path file) {
        String text = new String(Io.bytes(file), ISO_8859_1);
        Stream<byte[]> packed = text.startsWith("\u001f\u008b") ? Stream.of(Io.bytes(file))
                : PAGE_DATA.matcher(text).results().map(data -> Base64.getDecoder().decode(data.group(1)));
        return text + packed.map(bytes -> new String(Io.call(() -> new GZIPInputStream(new ByteArrayInputStream(bytes)).readAllBytes()), ISO_8859_1))
                .collect(Collectors.joining());
    }
}
