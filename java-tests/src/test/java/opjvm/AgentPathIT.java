package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code opjvm agent-path}. The copy that the tool carries is tested by scripts/test-packages. */
@OnOneJdk
class AgentPathIT {
    @Test
    void aJvmLoadsWhatItPrints() throws IOException {
        String printed = Command.opjvm("agent-path").run().succeeded().stdout();
        assertEquals(Layout.agent().toRealPath() + "\n", printed);
        Result jvm = Command.of(Jdk.tool("java"), "-agentpath:" + printed.strip() + "=version").run().succeeded();
        Expect.contains(jvm.stdout(), "libopagent");
    }

    @ParameterizedTest
    @ValueSource(strings = {"bin", "lib/oprofile-jvmti", "lib64/oprofile-jvmti", "lib"})
    void aLinkToTheToolLeadsToItsPrefix(String folder) throws IOException {
        Path prefix = Scratch.folder("a prefix").toRealPath();
        Path library = install(Layout.agent(), prefix.resolve(folder));
        Path tool = install(Layout.opjvm(), prefix.resolve("bin"));
        Path link = Files.createSymbolicLink(Scratch.folder("link").resolve("tool"), tool);
        assertEquals(library + "\n", Command.of(link, "agent-path").run().succeeded().stdout());
    }

    @Test
    void anotherUsersLibraryIsNotTaken() throws IOException {
        assumeTrue(System.getProperty("user.name").equals("root"), "giving a file away needs root");
        Path bin = Scratch.folder("shared").toRealPath().resolve("bin");
        Path library = install(Layout.agent(), bin);
        Files.setAttribute(library, "unix:uid", 54321);
        Result result = Command.of(install(Layout.opjvm(), bin), "agent-path")
                .env(Map.of("XDG_CACHE_HOME", Scratch.folder("cache").toString())).run();
        assertFalse(result.stdout().contains(library.toString()), result::toString);
        // A build that carries a library falls back on it.
        Expect.contains(result.stdout() + result.stderr(), result.exit() == 0 ? "/opjvm" : "owned by you, root or");
    }

    /** A program that this JVM wrote could be busy still, in a child that another test has forked. */
    private static Path install(Path file, Path folder) {
        Command.of("install", "-D", "--target-directory", folder, file).run().succeeded();
        return folder.resolve(file.getFileName());
    }
}
