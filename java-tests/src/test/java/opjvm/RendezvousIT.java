package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static opjvm.RecordIT.SPIN;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Whom a recording admits, and whom an agent serves, given that every JVM prints the address. */
@OnOneJdk
class RendezvousIT {
    private static final List<Object> AS_USER = List.of("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups");
    private static final List<Object> RECORD = List.of(Layout.opjvm(), "record", "--profiler", "timer", "-o", "/tmp/mine", "--");
    private static final List<Object> HELLO = Launch.of("probe.Hello").unattached().words();
    private static final Path RECORDING = Path.of("/tmp/mine");
    private static final String PICKED_UP = "Picked up JAVA_TOOL_OPTIONS: ";

    @Test
    void thePrintedOptionsAdmitTheSameUserButNoOtherFromOutsideTheCommand() {
        try (PrivateTmp tmp = shared(); Child record = tmp.command(RECORD, Workloads.puppet().unattached().words()).start()) {
            String options = "JAVA_TOOL_OPTIONS=" + printedOptions(record);
            long stranger = helloFrom(tmp, AS_USER, options);
            long own = helloFrom(tmp, List.of(), options);
            Expect.contains(record.finish().succeeded().stdout(), "process " + stranger + " is not recorded: it belongs to user 54321");
            assertFalse(Files.exists(logOf(tmp, stranger)));
            assertTrue(Files.exists(logOf(tmp, own)));
        }
    }

    /** The altered address leads to the recorder, which answers, but is not the one that its secret gives. */
    @Test
    void anAgentServesNoRecorderThatLacksTheSecretOfItsAddress() {
        try (PrivateTmp tmp = shared(); Child record = tmp.command(RECORD, Workloads.puppet().unattached().words()).start()) {
            String altered = printedOptions(record).replaceFirst("(recorder=\\w+:\\w+):\\w+", "$1:1");
            long jvm = helloFrom(tmp, List.of(), "JAVA_TOOL_OPTIONS=" + altered);
            record.finish().succeeded();
            assertFalse(Files.exists(logOf(tmp, jvm)));
        }
    }

    @Test
    void anotherUsersJvmIsRecordedThoughItHasNoParentNoOtherVariableAndAUserNamespace() {
        String script = """
                (sh -c 'until [ -e /tmp/go ]; do sleep 0.05; done
                    echo $$ >/tmp/jvm; exec env -i "JAVA_TOOL_OPTIONS=$JAVA_TOOL_OPTIONS" "$@" <&3' sh "$@" &) 3<&0
                touch /tmp/go
                until [ -e /tmp/end ]; do sleep 0.05; done
                """;
        List<Object> unshare = List.of("unshare", "--map-root-user");
        try (PrivateTmp tmp = shared()) {
            assumeTrue(tmp.command(AS_USER, unshare, "true").run().exit() == 0, "no user namespaces");
            try (Child record = tmp.command(RECORD, AS_USER, "sh", "-c", script, "sh", unshare,
                    RecordIT.busy().flags("-XX:-UsePerfData").words()).start()) {
                record.expect("ready");
                Recorder.awaitSamples(tmp.outside(RECORDING), SPIN, 20);
                long jvm = Long.parseLong(tmp.shell("cat /tmp/jvm"));
                ProcessHandle.of(jvm).orElseThrow().destroy();
                Await.until(() -> !Files.exists(Path.of("/proc/" + jvm)), () -> "the orphan to be reaped");
                tmp.shell("touch /tmp/end");
                record.finish().succeeded();
            }
        }
    }

    @Test
    void nestedRecordingsBothGetTheJvm() {
        Recorder recorder = Recorder.withKernel();
        recorder.record("-o", "outer", "--", Layout.opjvm(), "record", "--profiler", "timer", "-o", "inner", "--",
                RecordIT.brieflyHot().words()).run().succeeded();
        for (String name : List.of("outer", "inner")) {
            Expect.atLeast(10, Recorder.samples(Recorder.folded(recorder.folder.resolve(name)), "demo\\.Mixer\\.mix"), name);
        }
    }

    /** Its note has this version, or the recording's own copy of the agent would work beside it and it would never call. */
    @ParameterizedTest(name = "{0}, {1}")
    @CsvSource({"kernel, cpu", "perf, cpu", "timer, cpu", "timer, wall"})
    void anAgentThatCallsWithAnotherVersionIsRefused(String sampler, String event) {
        Recorder recorder = Recorder.with(sampler);
        Path agent = Native.withJni("other_version_agent.c", "-DNOTE_VERSION=" + versionInTheNote() + "L");
        try (Jvm jvm = Workloads.puppet().unattached().flags("-agentpath:" + agent).start()) {
            jvm.process().expect("ready");
            Expect.contains(RecordIT.refused(recorder, 2, "the agent of another version", "-e", event, "--pid", jvm.pid(), "--duration", "1"),
                    "must be restarted");
            assertEquals("ready\nno order\n", jvm.finish().result().succeeded().stdout());
        }
    }

    @Test
    void aRecordingWorksBesideAnotherVersionsCopy() {
        Recorder recorder = Recorder.withTimer();
        String flag = "-agentpath:" + libraryOfTheNextVersion() + "=output=codelog,dir=" + Scratch.folder("log");
        try (Jvm jvm = RecordIT.busy().flags(flag).start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--pid", jvm.pid()).start()) {
                Recorder.awaitSamples(recorder.recording(), SPIN, 20);
                record.signal("INT").finish().succeeded();
            }
        }
    }

    @Test
    void theToolRefusesAnotherVersionsLibraryBesideIt() {
        Path tool = libraryOfTheNextVersion().resolveSibling("opjvm");
        Command.of("cp", Layout.opjvm(), tool).run().succeeded();
        Result result = Command.of(tool, "record", "--", "true").in(tool.getParent()).run();
        assertEquals(2, result.exit());
        Expect.contains(result.stderr(), "is of another version than opjvm", "install both again");
    }

    private static Path libraryOfTheNextVersion() {
        byte[] library = Io.bytes(Layout.agent());
        note(library).putLong(versionInTheNote() + 1);
        return Io.call(() -> Files.write(Scratch.folder("next").resolve(Layout.agent().getFileName()), library));
    }

    private static long versionInTheNote() {
        return note(Io.bytes(Layout.agent())).getLong();
    }

    /** Its position is at the version. */
    private static ByteBuffer note(byte[] library) {
        String name = "oprofile-jvmti\0\0";
        return ByteBuffer.wrap(library).order(ByteOrder.nativeOrder()).position(new String(library, ISO_8859_1).indexOf(name) + name.length());
    }

    private static PrivateTmp shared() {
        PrivateTmp tmp = PrivateTmp.mount();
        boolean isReadable = tmp.command(AS_USER, "test", "-r", Jdk.tool("java")).run().exit() == 0;
        if (!isReadable) {
            tmp.close();
        }
        assumeTrue(isReadable, "the JDK is private");
        return tmp;
    }

    private static String printedOptions(Child record) {
        record.expect("ready");
        return Expect.only(record.stderrSoFar().lines().filter(line -> line.startsWith(PICKED_UP)).toList())
                .substring(PICKED_UP.length());
    }

    /** Runs a JVM to its end, and returns its id. */
    private static long helloFrom(PrivateTmp tmp, List<Object> user, String variable) {
        try (Child jvm = tmp.command(user, "env", variable, HELLO).start()) {
            assertEquals("hello\n", jvm.finish().succeeded().stdout());
            return jvm.pid();
        }
    }

    private static Path logOf(PrivateTmp tmp, long pid) {
        return tmp.outside(RECORDING.resolve("code-" + pid + ".log"));
    }
}
