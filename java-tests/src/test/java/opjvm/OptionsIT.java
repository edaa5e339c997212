package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Command;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

@OnG1
class OptionsIT {
    @Test
    void versionNamesTheBuiltInWriterAndSkipsTheProgram() {
        List<String> lines = printedBy(Workloads.puppet().options("version").writer(Writer.BUILT_IN));
        assertEquals(2, lines.size(), lines::toString);
        assertEquals("oprofile-jvmti " + packageVersion(), lines.get(0));
        Expect.contains(lines.get(1), "built-in writer");
    }

    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"STAND_IN", "LIBOPAGENT"})
    void versionNamesTheLibrary(Writer writer) {
        Path library = writer.library().orElseThrow();
        assertEquals(
                List.of("oprofile-jvmti " + packageVersion(), "libopagent 1.0 (" + library + ")"),
                printedBy(Workloads.puppet().options("version").writer(writer)));
    }

    @Test
    void helpListsTheOptionsAndSkipsTheProgram() {
        String help = String.join("\n", printedBy(Workloads.puppet().options("help")));
        Expect.contains(help, "version", "help", "debug", "log=", "opagent=", "names=", "dotted", "builtin");
    }

    @Test
    void keysAndKeywordsIgnoreCaseSpacesAndEmptyItems() {
        Run run = Workloads.calls().options("", " NAMES = Dotted ", "", "Opagent=BUILTIN", "debug=OFF").run();
        assertFalse(run.dump().named("demo.Calls.run(J)J").isEmpty());
        assertEquals("", run.stderr());
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', textBlock = """
            nmes=dotted | unknown option "nmes" | did you mean "names"?
            output=perfmap,jitdump | unknown option "jitdump" | did you mean "output=perfmap+jitdump"?
            names=slashed | slashed | dotted
            debug=perhaps | perhaps | yes
            log=/nonexistent/agent.log | /nonexistent/agent.log | No such file
            bfdarch=aarch64 | aarch64 | opjvm doctor
            opagent=/nonexistent/libopagent.so | /nonexistent/libopagent.so | builtin
            """)
    void aBadOptionStopsTheJvm(String option, String cause, String cure) {
        Expect.contains(refusal(Workloads.puppet().options(option)), cause, cure);
    }

    @Test
    void aBadOptionLeavesNoLogFile() {
        Path log = Scratch.folder("log").resolve("agent.log");
        refusal(Workloads.puppet().options("log=" + log, "nmes=dotted"));
        assertFalse(Files.exists(log));
    }

    @Test
    void aLibraryThatLacksASymbolStopsTheJvm() {
        Path library = Native.library("standin_opagent.c", "libopagent.so.1", "-DWITHOUT_UNLOAD");
        String error = refusal(Workloads.puppet().options("opagent=" + library));
        Expect.contains(error, library.toString(), "op_unload_native_code", "builtin");
    }

    @EachWriter
    void aDumpThatWasAskedForAndCannotBeOpenedStopsTheJvm(Writer writer) {
        Expect.contains(refusal(withAFolderForADump().writer(writer)), Layout.DUMP_FOLDER.toString());
    }

    @Test
    void aDumpThatWasNotAskedForAndCannotBeOpenedIsOneWarning() {
        Run run = withAFolderForADump().run();
        assertEquals("ready\n", run.stdout());
        Expect.only(run.stderr().lines().toList());
        Expect.contains(Expect.only(run.messages("warning")), Layout.dumpOf(run.pid()).toString());
    }

    private static Launch withAFolderForADump() {
        return Workloads.puppet().after("mkdir -p -m 1777 " + Layout.DUMP_FOLDER.getParent() + " " + Layout.DUMP_FOLDER
                + "; mkdir " + Layout.DUMP_FOLDER + "/$$.dump");
    }

    private static List<String> printedBy(Launch launch) {
        Run run = launch.run();
        assertEquals("", run.stderr());
        assertFalse(run.leftADump());
        assertFalse(run.stdout().lines().anyMatch("ready"::equals), "the program ran");
        return run.stdout().lines().toList();
    }

    /** The one line with which the agent keeps this JVM from starting. */
    private static String refusal(Launch launch) {
        Run run = launch.attempt();
        assertEquals(1, run.result().exit(), run.result()::toString);
        assertFalse(run.stdout().lines().anyMatch("ready"::equals), "the program ran");
        assertFalse(run.leftADump());
        Expect.only(run.stderr().lines().toList());
        return Expect.only(run.messages("error"));
    }

    private static String packageVersion() {
        return Command.opjvm("--version").run().succeeded().stdout().strip().replace("opjvm ", "");
    }
}
