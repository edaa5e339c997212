package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs {@code opjvm import} in a working folder and a home of its own. */
public final class Importer {
    /** {@code text} is all that was printed, with single spaces between its words. */
    public record Imported(Path recording, String text) {
        public List<String> folded() {
            return Recorder.folded(recording);
        }
    }

    public final Path folder = Scratch.folder("import");
    public final Map<String, String> environment = Map.of(
            "HOME", folder.toString(), "XDG_CACHE_HOME", folder.toString(), "DEBUGINFOD_URLS", "",
            "PATH", Layout.opjvm().getParent() + ":" + Jdk.HOME.resolve("bin") + ":" + System.getenv("PATH"));

    private int imports;

    /** Runs the first block of commands under a heading of docs/import.md, behind any wrapper. */
    public void followManual(String heading, List<?> wrapper) {
        String page = Io.text(Layout.property("tests.dir").resolveSibling("docs/import.md"));
        String commands = page.split("## " + heading + "\n")[1].split("```(sh)?\n")[1];
        Io.call(() -> Files.createSymbolicLink(
                Files.createDirectory(folder.resolve("target")).resolve("classes"), Layout.workloadClasses()));
        Command.of(wrapper, "sh", "-ec", commands).env(environment).in(folder).run().succeeded();
    }

    /** What to run operf behind. Skips the test where operf is missing or may not sample. */
    public static List<Object> operfWrapper() {
        List<Object> words = new ArrayList<>(List.of("env"));
        String shim = Recorder.withOperf().environment.get("LD_PRELOAD");
        if (shim != null) {
            words.add("LD_PRELOAD=" + shim);
        }
        words.addAll(Operf.privateDumpFolder());
        return words;
    }

    public Command shell(String script) {
        return Command.of("sh", "-ec", script).env(environment).in(folder);
    }

    /** The only code log in the working folder. */
    public Path log() {
        return folder.resolve(Expect.only(Recorder.names(folder).stream().filter(name -> name.startsWith("code-")).toList()));
    }

    public Imported imports(Object... args) {
        Path recording = folder.resolve("imported-" + ++imports);
        Result result = run(recording, args).succeeded();
        return new Imported(recording, (result.stderr() + result.stdout()).replaceAll("\\s+", " "));
    }

    /** Requires the message, the exit status for trouble, and that no recording is left. */
    public void refuses(String message, Object... args) {
        Path recording = folder.resolve("refused");
        Result result = run(recording, args);
        Expect.contains(result.stderr(), message);
        assertEquals(2, result.exit(), result::toString);
        assertFalse(Files.exists(recording), result::toString);
    }

    private Result run(Path recording, Object... args) {
        return Command.of(Layout.opjvm(), "import", "-o", recording, List.of(args)).env(environment).in(folder).run();
    }
}
