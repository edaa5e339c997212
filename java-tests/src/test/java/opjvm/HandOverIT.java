package opjvm;

import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Machine;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** When the timer takes a JVM over from the kernel, when it does not, and what the report then says. TruthIT has the shares. */
@OnOneJdk
class HandOverIT {
    private static final String CUT_OFF = "because the kernel's copies of its stacks were cut off";
    private static final String FELL_SHORT = "because the kernel's samples fell short of its CPU time";
    private static final int MAX_EVENTS = 16_384;

    private final Recorder recorder = Recorder.withKernel();
    private final Path recording = recorder.recording();

    @BeforeEach
    void theKernelBegins() {
        assumeTrue(System.getProperty("user.name").equals("root"), "the tests do not run as root");
    }

    @Test
    void aJvmWhoseSamplesAreRightStaysWithTheKernel() {
        Result result = recorder.record("--", program("system")).run().succeeded();
        assertFalse(result.stderr().contains("took over"), result::toString);
        assertEquals(List.of("kernel"), samplers(recording));
    }

    @Test
    void theWallClocksTimerTakesOverToo() {
        Result result = recorder.record("-e", "cpu,wall", "--", program("deep")).run().succeeded();
        assertTrue(result.stdout().matches("(?s).* samples by timer \\(\\d+%\\) and kernel \\(\\d+%\\) at 999 Hz.*"), result::toString);
        assertHandedOver(result, CUT_OFF, "deepCaller");
    }

    @Test
    void inAPidNamespaceNoTimeIsCountedTwice() {
        List<String> unshare = List.of("unshare", "--pid", "--fork", "--mount-proc");
        assumeTrue(Command.of("env", unshare, "true").run().exit() == 0, "a PID namespace needs root");
        assertHandedOver(recorder.record("--", unshare, program("deep", "-XX:-UsePerfData")).run().succeeded(), CUT_OFF, "deepCaller");
    }

    @Test
    void aJvmOnOtherCpusThanWereListedIsHandedOver() {
        List<Integer> cpus = Machine.cpus();
        assumeTrue(cpus.size() > 1, "there is only one CPU");
        Command record = recorder.under(List.of("taskset", "-c", cpus.get(0)), "--", "taskset", "-c", cpus.get(1), program("system"));
        assertHandedOver(record.run().succeeded(), FELL_SHORT, "inKernel");
    }

    /** The kernel drops a process's events at any exec that changes its rights. File capabilities would not change root's. */
    @Test
    void aJvmThatHasLostItsEventsIsHandedOver() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            tmp.shell("install --mode=2755 --group=54321 \"$(command -v setpriv)\" /tmp/setpriv");
            Result result = tmp.command(Layout.opjvm(), "record", "-o", "/tmp/mine", "--", "/tmp/setpriv", "--regid=0", "--keep-groups",
                    program("system")).run().succeeded();
            assertHandedOver(result, tmp.outside(Path.of("/tmp/mine")), FELL_SHORT, "inKernel");
        }
    }

    @Test
    void tooManyThreadsEndTheKernelsEvents() {
        Launch crowd = Launch.of("records.Crowd", MAX_EVENTS / Machine.cpus().size() + 100).unattached();
        try (Child record = recorder.record("--", crowd.words()).start()) {
            record.expect("ready");
            Recorder.awaitSamples(recording, "Service\\.render", 100);
            String descriptors = Command.of("ls", "-l", "/proc/" + record.pid() + "/fd").run().stdout();
            assertEquals(Machine.cpus().size(), descriptors.lines().filter(line -> line.contains("perf_event")).count(), "one for each buffer");
            record.finish().succeeded();
        }
        assertEquals("timer", samplers(recording).get(0));
    }

    @Test
    void aJvmThatCanHaveNoTimerStaysWithTheKernel() {
        String preload = "LD_PRELOAD=" + Native.library("other_profiler.c", "other_profiler.so", "-DSIGNAL=SIGSTKFLT");
        Result result = recorder.record("--", "env", preload, program("deep")).run().succeeded();
        Expect.contains(text(result), "needs the timer, but cannot have it", "SIGSTKFLT, is taken");
        assertFalse(result.stderr().contains("took over"), result::toString);
        assertEquals(List.of("kernel"), samplers(recording));
        assertTotalIsTrue(recording);
    }

    @Test
    void aNamedSamplerIsKeptAndSaysWhatItsStacksLack() {
        Result result = recorder.record("--profiler", "kernel", "--", program("deep")).run().succeeded();
        assertTrue(text(result).matches(".* [67]\\d\\.\\d% of stacks incomplete: [^;]*; --profiler timer copies whole stacks.*"), result::toString);
        assertEquals(List.of("kernel"), samplers(recording));
    }

    @Test
    void aNamedSamplerSaysHowMuchTimeWasInTheKernel() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            Result result = tmp.withJdkOpen().command("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", "env", "HOME=/tmp",
                    Layout.opjvm(), "record", "-o", "/tmp/mine", "--profiler", "kernel", "--", program("system")).run();
            assumeTrue(result.stderr().contains("in user code only"), "users here may sample the kernel too, or nothing");
            assertTrue(text(result).matches(".* [5-7]\\d% of the JVM's [\\d.]+ s of CPU time was in the kernel[^:]*: record as root, or with --profiler timer.*"),
                    result::toString);
        }
    }

    private static List<Object> program(String name, String... flags) {
        return Launch.of("truth.Cpu", Workloads.truthLibrary(), name.equals("system") ? 4000 : 2500, name).unattached().flags(flags).words();
    }

    private void assertHandedOver(Result result, String reason, String method) {
        assertHandedOver(result, recording, reason, method);
    }

    /** The method has about 70% of the time, and the kernel has had the JVM for a moment of that. */
    private static void assertHandedOver(Result result, Path recording, String reason, String method) {
        Expect.contains(result.stderr(), "the timer took over for process ", reason);
        assertEquals("timer", samplers(recording).get(0));
        assertTotalIsTrue(recording);
        List<String> stacks = folded(recording);
        Expect.atLeast(samples(stacks, "") / 2, samples(stacks, "JavaMain;.*Cpu\\." + method), "whole samples of " + method);
    }

    private static void assertTotalIsTrue(Path recording) {
        JsonObject report = json(recording);
        assertEquals(1, (report.get("weight").getAsDouble() - TruthIT.weightUnder("[not sampled]", report)) / 1e9 / report.get("cpu_seconds").getAsDouble(), 0.1);
    }

    private static List<String> samplers(Path recording) {
        return json(recording).getAsJsonArray("samplers").asList().stream().map(JsonElement::getAsJsonObject)
                .map(sampler -> sampler.get("name").getAsString()).toList();
    }

    private static String text(Result result) {
        return result.stdout().replaceAll("\\s+", " ");
    }
}
