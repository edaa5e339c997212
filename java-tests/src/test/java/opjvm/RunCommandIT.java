package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PerfFile;
import opjvm.harness.Programs;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** {@code opjvm run}. */
@OnG1
class RunCommandIT {
    private final Path dumps = Scratch.folder("dumps");
    private final String options = "output=jitdump,dir=" + dumps;

    /** On every JDK, since each reads the quotes itself. */
    @Test
    void everyJvmGetsTheAgentFromAnAwkwardPathAndKeepsItsOwnOptions() {
        Path home = Scratch.folder("it's a \"path\"");
        // Copied by another process: a file that this one has open for writing while it forks cannot be run.
        Command.of("cp", Layout.opjvm(), Layout.agent(), home).run().succeeded();
        Result result = Command.of(home.resolve("opjvm"), "run", "--options", options + ",log=" + home + "/a log,debug",
                "--",
                        "sh", "-c", "\"$@\" && \"$@\"", "sh",
                        Launch.of("probe.Hello").unattached().flags("-XshowSettings:properties").words())
                .env(Map.of("JAVA_TOOL_OPTIONS", "-Dmine='a b'")).run().succeeded();
        assertEquals("hello\nhello\n", result.stdout());
        Expect.contains(result.stderr(), "mine = a b\n");
        Expect.contains(Io.text(home.resolve("a log")), "is active");
        assertEquals(2, jitdumps().size());
        jitdumps().forEach(PerfFile.JITDUMP::assertClosed);
    }

    @Test
    @OnOneJdk
    void mavenGetsTheAgent() {
        Command.opjvm("run", "--options", options, "--", Programs.require("mvn"), "--offline", "--version")
                .env(Map.of("JAVA_HOME", System.getProperty("java.home"), "MAVEN_SKIP_RC", "1")).run().succeeded();
        Expect.atLeast(1, jitdumps().stream().flatMap(dump -> PerfFile.JITDUMP.symbols(dump).stream())
                .filter(name -> name.startsWith("Ljava/")).count(), "methods");
    }

    @Test
    @OnOneJdk
    void inputSignalsAndTheExitStatusAreTheCommands() {
        Command puppet = Command.of(Layout.opjvm(), "run", "--options", options, "--",
                Workloads.puppet().unattached().words());
        try (Child jvm = puppet.start()) {
            jvm.send("exit");
            assertEquals(7, jvm.finish().exit());
        }
        try (Child jvm = puppet.start()) {
            jvm.expect("ready");
            ProcessHandle process = ProcessHandle.of(jvm.pid()).orElseThrow();
            process.destroy();
            Await.until(() -> !process.isAlive(), () -> "the end that SIGTERM brings");
            assertEquals(128 + 15, jvm.finish().exit());
        }
        assertEquals(2, jitdumps().size());
        jitdumps().forEach(PerfFile.JITDUMP::assertClosed);
    }

    @Test
    @OnOneJdk
    void gradleIsToldToUseNoDaemonUnlessTheUserSaysOtherwise() {
        assertEquals("-Dorg.gradle.daemon=false -Xmx1g\n", Command.opjvm("run", "printenv", "GRADLE_OPTS")
                .env(Map.of("GRADLE_OPTS", "-Xmx1g")).run().succeeded().stdout());
    }

    @Test
    @OnOneJdk
    void aMistakeRunsNothing() {
        Path made = dumps.resolve("made");
        Map.of("nmes=jvm", "did you mean \"names\"", "stop", "for a running JVM").forEach((wrong, message) ->
                Expect.contains(AttachCommandIT.refused("run", "--options", wrong, "--", "touch", made), message));
        assertFalse(Files.exists(made));
        Result missing = Command.opjvm("run", "--", made).run();
        assertEquals(127, missing.exit());
        Expect.contains(missing.stderr(), "cannot run " + made);
        assertEquals(126, Command.opjvm("run", "--", dumps).run().exit());
    }

    @Test
    @OnOneJdk
    void aClassArchiveGetsAWarningWithTheCure() {
        Expect.contains(Command.opjvm("run", "true", "-XX:ArchiveClassesAtExit=a").run().succeeded().stderr(), "use opjvm attach");
        assertEquals("", Command.opjvm("run", "true").run().succeeded().stderr());
    }

    private List<byte[]> jitdumps() {
        return List.of(dumps.toFile().listFiles()).stream().map(file -> Io.bytes(file.toPath())).toList();
    }
}
