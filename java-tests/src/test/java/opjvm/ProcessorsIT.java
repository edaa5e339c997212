package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Base64;
import java.util.List;
import java.util.zip.GZIPInputStream;
import opjvm.harness.Command;
import opjvm.harness.Disassembly;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * A stored recording of {@code demo.Hot} from each processor, so one is foreign wherever this runs. Each zip also has
 * the folded stacks as its own processor printed them, and objdump's listing of the hottest compilation.
 */
@OnOneJdk
class ProcessorsIT {
    @ParameterizedTest
    @ValueSource(strings = {"x86_64", "aarch64"})
    void itIsReportedAsWhereItWasMade(String processor) {
        Path folder = unpack(processor);
        Path recording = folder.resolve("hot");
        assertEquals(Io.text(folder.resolve("folded.txt")).lines().toList(), Recorder.folded(recording));
        for (String format : List.of("text", "json", "svg", "firefox")) {
            Expect.contains(opjvm("report", recording, "--format", format, "-o", "-"), "demo.Mixer.mix");
        }
    }

    @ParameterizedTest
    @CsvSource({"x86_64, imul", "aarch64, madd"})
    void itIsAnnotatedInTextAndOnThePage(String processor, String multiplication) throws IOException {
        Path folder = unpack(processor);
        Path recording = folder.resolve("hot");
        // The zip's dates would mark the source as newer.
        Command.of("touch", recording.resolve("recording.json")).run().succeeded();
        String whole = AnnotateIT.assertShowsHot(recording);
        AnnotateIT.assertAgreesWithObjdump(Io.text(folder.resolve("objdump.txt")), whole);
        Expect.contains(whole, "# SafepointBlob");
        String data = opjvm("report", recording, "--format", "html", "-o", "-").split("type=\"text/plain\">|</script>")[1];
        try (GZIPInputStream json = new GZIPInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(data)))) {
            Expect.contains(new String(json.readAllBytes(), ISO_8859_1), "\"text\":\"" + multiplication + " ");
        }
    }

    @Test
    void theTwoAreCompared() {
        String text = opjvm("diff", unpack("x86_64").resolve("hot"), unpack("aarch64").resolve("hot"), "--format", "json");
        Expect.contains(text, "demo.Mixer.mix");
    }

    /** The stored {@code perf.data} is of x86-64, so on x86-64 it is relabelled. Without {@code samples.bin}, report reads it. */
    @Test
    void anotherProcessorsPerfDataIsRefused() throws IOException {
        Path recording = CompatibilityIT.unpack("perf");
        Path data = recording.resolve("perf.data");
        Files.delete(recording.resolve("samples.bin"));
        if (!Disassembly.IS_AARCH64) {
            // perf pads the name, so the longer one fits.
            String bytes = Files.readString(data, ISO_8859_1);
            Files.writeString(data, bytes.replace("@\0\0\0x86_64\0", "@\0\0\0aarch64"), ISO_8859_1);
        }
        for (List<?> words : List.of(List.of("report", recording), List.of("import", data))) {
            Result result = Command.of(Layout.opjvm(), words).in(Scratch.folder("empty")).run();
            assertEquals(2, result.exit(), result::toString);
            Expect.contains(result.stderr(), "is from another kind of processor", words.get(0) + " it on one of those");
        }
        assertTrue(Files.notExists(recording.resolve("samples.bin")));
    }

    private static String opjvm(Object... args) {
        return Command.opjvm(args).run().succeeded().stdout();
    }

    private static Path unpack(String processor) {
        return CompatibilityIT.unpack("processors", processor);
    }
}
