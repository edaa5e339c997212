package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Layout;
import opjvm.harness.OnG1;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

@OnG1
class LoggingIT {
    @EachWriter
    void nothingIsPrintedWhenAllIsWell(Writer writer) {
        Run run = Workloads.puppet().writer(writer).env("RUST_LOG", "trace").run();
        assertEquals("ready\n", run.stdout());
        assertEquals("", run.stderr());
        assertFalse(run.dump().loads().isEmpty());
    }

    @EachWriter
    void debugSaysWhereTheDumpGoes(Writer writer) {
        Run run = Workloads.puppet().writer(writer).options("debug=yes").env("RUST_LOG", "off").run();
        String how = writer.library().map(path -> "libopagent (" + path + ")").orElse("the built-in writer");
        assertEquals("oprofile: writing " + Layout.dumpOf(run.pid()) + " with " + how, destination(run));
        assertEquals("ready\n", run.stdout());
        assertEquals(run.stderr().lines().count(), run.messages("debug").size(), run::stderr);
    }

    @Test
    void theDefaultIsLibopagentWhereTheLoaderFindsIt() {
        Path folder = Writer.STAND_IN.library().orElseThrow().getParent();
        Run run = Workloads.puppet().options("debug").env("LD_LIBRARY_PATH", folder).run();
        Expect.contains(destination(run), "with libopagent (");
        assertEquals(1, run.dump().closes());
    }

    @Test
    void theDefaultIsTheBuiltInWriterWhereLibopagentIsNotInstalled() {
        assumeTrue(Stream.of("/usr/lib64", "/usr/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib/aarch64-linux-gnu",
                        "/usr/local/lib", "/usr/local/lib64")
                .noneMatch(lib -> Files.exists(Path.of(lib, "oprofile/libopagent.so.1"))), "libopagent is installed");
        Run run = Workloads.puppet().options("debug").env("PATH", "/nonexistent").env("LD_LIBRARY_PATH", "").run();
        Expect.contains(destination(run), "with the built-in writer");
        assertEquals(List.of(), run.messages("warning"));
        assertEquals(1, run.dump().closes());
    }

    @Test
    void logTakesTheMessagesToAFileNamedByThePid() {
        Path folder = Scratch.folder("log");
        Run run = Workloads.puppet().options("debug", "log=" + folder.resolve("agent-%p.log")).run();
        assertEquals("", run.stderr());
        assertEquals("ready\n", run.stdout());
        Expect.contains(Io.text(folder.resolve("agent-" + run.pid() + ".log")),
                "oprofile-jvmti: debug: load 0x", "oprofile-jvmti: debug: name cache: ");
    }

    private static String destination(Run run) {
        return Expect.only(run.messages("debug").stream().filter(l -> l.startsWith("oprofile: writing ")).toList());
    }
}
