package opjvm;

import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Applies;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Machine;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The cases of {@code records.Wall}, against the figures that they measure themselves. */
@OnG1
@Isolated("a program cannot tell its own waits for a CPU from its other waits")
class WallClockIT {
    private static final double POINTS = 3;

    enum Start { FROM_LAUNCH, BY_PID }

    private final Recorder recorder = Recorder.withTimer();
    private final Path recording = recorder.recording();

    @ParameterizedTest
    @EnumSource
    void eachSleepHasItsOwnTime(Start start) {
        Applies.everywhereIf(start == Start.BY_PID);
        assertNaps(record("wall", "naps", start), folded(recording));
    }

    @ParameterizedTest
    @CsvSource({"cpu, waits, FROM_LAUNCH", "wall, waits, FROM_LAUNCH", "wall, waits, BY_PID",
        "cpu, writes, FROM_LAUNCH", "wall, writes, FROM_LAUNCH", "wall, writes, BY_PID"})
    void noCallIsCutShort(String event, String calls, Start start) {
        Applies.everywhereIf(event.equals("wall") && start == Start.FROM_LAUNCH);
        assertEquals(0, record(event, calls, start), calls + " that were cut short");
        Expect.atLeast(20, samples(folded(recording), "Wall\\.(lambda\\$)?" + calls), "samples of the " + calls);
    }

    /** The writes take little but time in the kernel. */
    @Test
    @OnOneJdk
    void onAKernelThatWouldSignalInsideACallOnlyUserCodeIsSampled() {
        Result result = recorder.under(List.of("setarch", "--uname-2.6"), "--", program("writes")).run();
        assertEquals(0, figure(result));
        Expect.contains(result.stderr(), "in user code only");
        Recorder current = Recorder.withTimer();
        assumeTrue(Machine.hasLinuxAtLeast(Machine.IS_AARCH64 ? "5.16" : "5.10"), "this is such a kernel");
        assertFalse(current.record("--", program("writes")).run().succeeded().stderr().contains("in user code only"));
        assertTrue(samples(folded(recording), "Wall\\.writes") < samples(folded(current.recording()), "Wall\\.writes") / 4);
    }

    @ParameterizedTest
    @EnumSource
    @OnOneJdk
    void everyStretchOfTimeHasItsShareOfTheSleeps(Start start) {
        double threads = record("wall", "steady", start);
        for (int end = 300; end < 1500; end += 170) {
            JsonObject stretch = report("json", "--thread", "idle-", "--from", -end - 50 + "ms", "--to", -end + "ms");
            assertEquals(1, stretch.get("weight").getAsDouble() / (threads * 50e6), POINTS / 100, end + " ms before the end");
        }
        for (JsonElement track : report("firefox", "--thread", "idle-", "--from", "-1s").getAsJsonArray("threads")) {
            JsonArray cpuTimes = track.getAsJsonObject().getAsJsonObject("samples").getAsJsonArray("threadCPUDelta");
            Expect.atLeast(150, cpuTimes.size(), "samples in a track's last second");
            assertEquals(0, cpuTimes.asList().stream().mapToLong(JsonElement::getAsLong).sum(), "a sleeping thread's CPU time");
        }
    }

    @ParameterizedTest
    @EnumSource
    void aCollectorsPauseIsNoSleep(Start start) {
        double paused = record("wall", "pauses", start);
        List<String> stacks = folded(recording);
        assertShare(paused, stacks, "Wall\\.work;.*\\[paused by the collector]", "Wall\\.work[; ]");
        assertEquals(0, samples(stacks, "Wall\\.work;.*\\[sleeping]"));
    }

    @Test
    @OnOneJdk
    void waitingForACpuIsNotRunning() {
        assertShare(record("wall", "starves", Start.FROM_LAUNCH), folded(recording), "Wall\\.crowd;.*\\[waiting for a CPU]", "Wall\\.crowd");
    }

    @Test
    @OnOneJdk
    void aJvmThatIsDeniedItsOwnThreadsRegistersStillHasTheirJavaFrames() {
        List<Object> become = List.of("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assumeTrue(tmp.command(become, "test", "-r", Jdk.tool("java")).run().exit() == 0, "the JDK is private");
            Result result = tmp.command(become, Layout.opjvm(), "record", "-e", "wall", "-o", "/tmp/mine", "--", program("undumpable")).run();
            List<String> stacks = folded(tmp.outside(Path.of("/tmp/mine")));
            assertNaps(figure(result), stacks);
            Expect.atLeast(100, samples(stacks, "JavaMain;.*Wall\\.later;.*\\[missing frames];\\[sleeping]"), "stacks with Java frames only");
        }
    }

    /** The thread that is at the brink from its start gets no signal, and the others take theirs on a second stack. */
    @Test
    @OnOneJdk
    void aNativeThreadWithAFullStackSurvives() {
        assertEquals(3, record("cpu", "brink", Start.FROM_LAUNCH));
        Expect.atLeast(120, samples(folded(recording), "burn_at_the_brink"), "samples at the brink");
        Expect.contains(Recorder.json(recording).get("warnings").toString(), "too little room on their stacks");
    }

    @Test
    @OnOneJdk
    void aNativeThreadThatUnblocksSignalsOnlyToWaitGetsNone() {
        assertEquals(0, record("cpu", "masks", Start.FROM_LAUNCH));
        Expect.contains(Recorder.json(recording).get("warnings").toString(), "block the timer's signal");
    }

    private static List<Object> program(String name) {
        return Launch.of("records.Wall", name, Native.withJni("waits.c")).unattached().words();
    }

    /** Returns the program's own figure. */
    private double record(String event, String name, Start start) {
        if (start == Start.FROM_LAUNCH) {
            return figure(recorder.record("--event", event, "--", program(name)).run());
        }
        try (Child jvm = Command.of(program(name)).start()) {
            jvm.expect("ready");
            try (Child record = recorder.record("--event", event, "--pid", jvm.pid()).start()) {
                Recorder.awaitStart(recording);
                double figure = figure(jvm.finish());
                record.finish().succeeded();
                return figure;
            }
        }
    }

    private static double figure(Result result) {
        return Double.parseDouble(result.succeeded().stdout().lines().skip(1).findFirst().orElseThrow());
    }

    private JsonObject report(String format, Object... filter) {
        Result result = Command.of(Layout.opjvm(), "report", recording, "--format", format, "-o", "-", List.of(filter)).run().succeeded();
        return JsonParser.parseString(result.stdout()).getAsJsonObject();
    }

    private static void assertNaps(double napped, List<String> stacks) {
        assertShare(napped, stacks, "Wall\\.nap;.*\\[sleeping]", "Wall\\.naps");
        assertShare(100 - napped, stacks, "Wall\\.later;.*\\[sleeping]", "Wall\\.naps");
    }

    private static void assertShare(double truth, List<String> stacks, String part, String whole) {
        double percent = 100.0 * samples(stacks, part) / samples(stacks, whole);
        System.out.printf("JDK %d, %s: %.1f%% of %d, and truly %.1f%%%n", Jdk.FEATURE, part, percent, samples(stacks, whole), truth);
        assertTrue(Math.abs(percent - truth) <= POINTS, () -> part + " has " + percent + "%, and truly " + truth + "%");
    }
}
