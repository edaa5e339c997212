package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.CodeLog;
import opjvm.dump.Region;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What the code log holds. The tests of files' faults cover it too. */
class CodeLogIT {
    private final Path folder = Scratch.folder("codelog");

    @ParameterizedTest
    @CsvSource({"-XX:TieredStopAtLevel=1, 2, ~c1", "-XX:-TieredCompilation, 4, ~c2"})
    void aMethodHasItsTierInlineStacksAndUnwindRows(String compiler, int kind, String mark) {
        Path file = logOf(Workloads.calls().flags(compiler).options("output=codelog", "dir=" + folder).run());
        CodeLog.Load run = Expect.only(CodeLog.parse(Io.bytes(file)).loads().stream()
                .filter(load -> load.name().equals(Workloads.CALLS_RUN)).toList());
        assertEquals(kind, run.kind());
        assertTrue(run.stacks().containsAll(List.of(List.of("demo/Calls.java:14"),
                List.of("demo/Calls.java:15", "demo/Relay.java:5"), List.of("demo/Calls.java:16"))), run::toString);
        Expect.atLeast(System.getProperty("os.arch").equals("amd64") ? 3 : 0, run.unwindRows(), "unwind rows");
        Expect.contains(Command.opjvm("inspect", file).run().succeeded().stdout(),
                "architecture: " + System.getProperty("os.arch").replace("amd64", "x86_64"));
        Expect.contains(Command.opjvm("inspect", "--lines", "--filter", "Calls;run", file).run().succeeded().stdout(),
                Workloads.CALLS_RUN + mark, "demo/Relay.java:5");
    }

    @Test
    void underChurnItHasTheLoadsAndUnloadsOfTheDump() {
        Run run = Workloads.churn(450).options("output=oprofile+codelog", "dir=" + folder).run();
        CodeLog log = CodeLog.parse(Io.bytes(logOf(run)));
        assertEquals(run.dump().loads().stream().map(Region::name).toList(),
                log.loads().stream().map(CodeLog.Load::name).toList());
        assertEquals(log.loads().size(), log.withBytes());
        assertEquals(run.dump().unloads().size(), log.unloads());
        Expect.atLeast(100, log.unloads(), "unloads");
        assertTrue(log.closed());
    }

    private Path logOf(Run run) {
        return folder.resolve("code-" + run.pid() + ".log");
    }
}
