package opjvm;

import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Importer;
import opjvm.harness.Importer.Imported;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** {@code opjvm import} of what the real operf has written. */
@OnOneJdk
@Isolated("operf deletes the dumps of finished JVMs")
class ImportOperfIT {
    private static final String MIX = "demo.Hot.outer;demo.Mixer.mix ";

    private final Importer importer = new Importer();

    @Test
    void theManualNamesInlinedCodeAndACopyHasNoKernelNames() throws Exception {
        importer.followManual("From operf", Importer.operfWrapper());
        Path recording = importer.folder.resolve("opjvm-recording");
        Expect.atLeast(50, samples(folded(recording), MIX), "samples of mix");
        // A busy machine may add others.
        String warnings = json(recording).get("warnings").toString();
        assertFalse(warnings.matches(".*(no code log|another run|not told apart|call graph|another boot|only the samples of).*"), warnings);
        String event = json(recording).get("event").getAsString();
        Imported fromParent = importer.imports(".");
        Expect.contains(fromParent.text(), "samples by operf, about", event, "threads: main");
        assertTrue(fromParent.text().matches(".*(/bin/java|a JVM with /).*"), fromParent.text());
        assertFalse(fromParent.text().contains("CPU time"), fromParent.text());

        // Not every machine can count a second event, so one file stands in for it.
        Command.of("cp", "-a", "oprofile_data", "copy").in(importer.folder).run().succeeded();
        List<Path> files;
        try (var all = Files.walk(importer.folder.resolve("copy"))) {
            files = all.filter(path -> path.getFileName().toString().startsWith(event + ".")).toList();
        }
        Path file = files.stream().filter(path -> path.toString().contains("libjvm.so")).findFirst().orElseThrow();
        Path other = Files.copy(file, file.resolveSibling(file.getFileName().toString().replace(event, "OTHER")));
        Imported copy = importer.imports("copy");
        Expect.contains(copy.text(), "only the samples of " + event + " are here, not those of OTHER");
        assertEquals(json(recording).get("samples"), json(copy.recording()).get("samples"));
        if (files.stream().anyMatch(path -> path.toString().contains("kallsyms"))) {
            Expect.contains(copy.text(), "may be from another boot or machine");
            Expect.atLeast(samples(folded(recording), "\\[kernel\\]") + 1, samples(copy.folded(), "\\[kernel\\]"), "unnamed");
        }
        assertEquals(0, samples(importer.imports("copy", "--event", "other").folded(), MIX));

        Files.write(other, List.of("damaged"));
        importer.refuses("is damaged", "copy");
        Files.createDirectories(importer.folder.resolve("empty/samples/current"));
        importer.refuses("has no samples", "empty");
    }

    @Test
    void aCallGraphAndJoinedThreadsAreExplained() {
        Launch hot = Launch.of("demo.Hot", 400).options("output=codelog", "dir=.");
        Command.of(Importer.operfWrapper(), "operf", "--callgraph", hot.words()).in(importer.folder).run().succeeded();
        Imported imported = importer.imports("oprofile_data");
        Expect.contains(imported.text(), "add --separate-thread", "only pairs of caller and callee");
        Expect.atLeast(10, samples(imported.folded(), MIX), "samples of mix");
        Io.call(() -> Files.deleteIfExists(importer.log()));
        Expect.contains(importer.imports("oprofile_data").text(), "no code log for JVM ");
    }
}
