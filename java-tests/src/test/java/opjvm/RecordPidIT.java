package opjvm;

import static opjvm.RecordIT.SPIN;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.names;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Applies;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code opjvm record --pid}, with the real samplers. */
class RecordPidIT {
    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void aJvmOfAnyVersionIsJoinedForAFractionOfASecond(String sampler) {
        Applies.everywhereIf(!sampler.equals("perf"));
        Recorder recorder = Recorder.with(sampler);
        try (Jvm jvm = RecordIT.busyForAttach().start()) {
            jvm.process().expect("ready");
            recorder.record("--pid", jvm.pid(), "--duration", "0.5").run().succeeded();
            assertSpins(recorder.recording());
            jvm.finish().result().succeeded();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    @OnOneJdk
    void aJvmKeepsItsOwnAgentAndOnlyOurOutputIsClosed(String sampler) throws IOException {
        Recorder recorder = Recorder.with(sampler);
        Path copy = Files.copy(Layout.agent(), Scratch.folder("copy").resolve("other.so"));
        try (Jvm jvm = RecordIT.busyForAttach().flags("-agentpath:" + copy).start()) {
            jvm.process().expect("ready");
            recorder.record("--pid", jvm.pid(), "--duration", "500ms").run().succeeded();
            assertSpins(recorder.recording());
            assertTrue(RecordIT.isClosed(recorder.recording().resolve("code-" + jvm.pid() + ".log")));
            assertFalse(RecordIT.isClosed(Layout.dumpOf(jvm.pid())));

            // A code log of its own stays open.
            Command.opjvm("attach", jvm.pid(), "--options", "output=codelog,dir=" + recorder.home).run().succeeded();
            try (Child second = recorder.record("--pid", jvm.pid(), "-o", "second").start()) {
                awaitSamples(recorder.folder.resolve("second"), jvm.pid());
                second.signal("INT").finish().succeeded();
            }
            assertSpins(recorder.folder.resolve("second"));
            assertFalse(RecordIT.isClosed(recorder.home.resolve("code-" + jvm.pid() + ".log")));
            jvm.finish().result().succeeded();
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    @OnOneJdk
    void anotherUsersJvmInAContainerIsRecordedAndLeftClean(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        List<Object> become = List.of("setpriv", "--reuid", 4321, "--regid", 4321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            for (Path needed : List.of(Jdk.tool("java"), Layout.workloadClasses().resolve("probe"))) {
                assumeTrue(tmp.command(become, "test", "-r", needed).run().exit() == 0, "others cannot read " + needed);
            }
            try (Child container = tmp.command("unshare", "--pid", "--net", "--fork", "--mount-proc", become,
                    RecordIT.busyForAttach().words()).start()) {
                container.expect("ready");
                long pid = ProcessHandle.of(container.pid()).orElseThrow().children().findAny().orElseThrow().pid();
                List<String> before = names(tmp.outside(Path.of("/tmp")));
                recorder.record("--pid", pid, "--duration", "500ms").run().succeeded();
                assertSpins(recorder.recording());
                // The JVM keeps its attach socket until it ends.
                assertEquals(before, names(tmp.outside(Path.of("/tmp"))).stream()
                        .filter(name -> !name.startsWith(".java_pid")).toList());

                try (Child second = recorder.record("--pid", pid, "-o", "until-the-end").start()) {
                    awaitSamples(recorder.folder.resolve("until-the-end"), pid);
                    container.finish().succeeded();
                    second.finish().succeeded();
                }
                assertSpins(recorder.folder.resolve("until-the-end"));
            }
        }
    }

    static void assertSpins(Path recording) {
        List<String> stacks = folded(recording);
        assertTrue(samples(stacks, SPIN) > samples(stacks, "") / 2, stacks::toString);
    }

    static void awaitSamples(Path recording, long pid) {
        Recorder.awaitStart(recording);
        awaitCpuTime(pid);
    }

    /** A third of a second more. */
    static void awaitCpuTime(long pid) {
        long start = cpuMillis(pid);
        Await.until(() -> cpuMillis(pid) > start + 330, () -> "CPU time");
    }

    private static long cpuMillis(long pid) {
        return ProcessHandle.of(pid).orElseThrow().info().totalCpuDuration().orElseThrow().toMillis();
    }
}
