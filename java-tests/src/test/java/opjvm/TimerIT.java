package opjvm;

import static opjvm.RecordIT.refused;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.names;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Samples;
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
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.OnPerfJdks;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Profiling;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** What only the timer does: the wall clock, brief threads and deep stacks, all without disturbing the program. */
@OnG1
@Isolated("by the wall clock, the right answers hold only for threads that get a CPU when they want one")
class TimerIT {
    private static final int SIGSTKFLT = 16;

    private final Recorder recorder = Recorder.withTimer();
    private final Path recording = recorder.recording();

    @Test
    @OnOneJdk
    void aWaitingServiceHasItsTimeInItsBackend() {
        String text = record("wall", "records.Service", "waits", 3000).stdout();
        Expect.contains(text, "s of thread time", "states:  sleeping");
        assertTrue(text.lines().anyMatch(line -> line.matches(" *[\\d.]+%  sleeping +records.Service.sleep at .*")), text);
        assertPercent(90, 5, "Service\\.callBackend;.*\\[sleeping]", "Service\\.(callBackend|render)");
    }

    @ParameterizedTest
    @CsvSource({"contends, audit, monitor", "locks, append, lock"})
    void contentionIsToldFromSleep(String service, String method, String kind) {
        record("wall", "records.Service", service, 3000);
        assertPercent(75, 5, "Service\\." + method + ";.*\\[waiting for a " + kind + "]", "Service\\." + method);
        assertPercent(25, 5, "Service\\.sleep;.*\\[sleeping]", "Service\\." + method);
    }

    @Test
    @OnPerfJdks
    void aThreadForEachTaskHasAsManySamplesAsOneForAll() {
        record("cpu", "records.Service", "tasks", 4000);
        assertPercent(50, 15, "Service\\.shortTask", "Service\\.(short|long)Task");
    }

    @ParameterizedTest
    @ValueSource(strings = {"cpu", "wall"})
    void noWaitEndsEarlyOrFails(String event) {
        Result result = recorder.record("--event", event, "--frequency", 2000, "--",
                Launch.of("records.Blocking", 1500).unattached().words()).run().succeeded();
        assertEquals(List.of("sleep", "wait", "park", "poll", "select", "accept", "read", "pipe"),
                result.stdout().lines().limit(8).toList());
        Expect.atLeast(10, samples(folded(recording), "Blocking\\.lambda"), "samples of the waiting threads");
    }

    @Test
    void aBlockedWriteIsSampledButNotCutShort() {
        try (Jvm jvm = Launch.of("records.Stalled").unattached().start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--event", "wall", "--pid", jvm.pid()).start()) {
                Recorder.awaitSamples(recording, "Stalled\\.send;.*write.*;\\[sleeping]", 20);
                Recorder second = Recorder.withTimer();
                second.record("--event", "wall", "--pid", jvm.pid(), "--duration", "500ms").run().succeeded();
                Expect.atLeast(20, samples(folded(second.recording()), "Stalled\\.send;.*\\[sleeping]"), "samples of a second recording");
                record.signal("INT").finish().succeeded();
            }
            assertEquals("ready\nblocked\n", jvm.finish().stdout());
        }
    }

    @Test
    @OnOneJdk
    void theLastSleepsBeforeTheExitAreCounted() {
        record("wall", "records.Service", "contends", 150);
        Expect.atLeast(5, samples(folded(recording), "JavaMain;.*DestroyJavaVM.*\\[sleeping]"), "samples of the main thread's last wait");
    }

    @Test
    @OnOneJdk
    void aSleepingThreadIsNeverWoken() {
        try (Jvm jvm = RecordIT.busy().start()) {
            jvm.process().expect("ready");
            long sleeps = mainThreadsSleeps(jvm.pid());
            try (Child record = recorder.record("--event", "wall", "--pid", jvm.pid()).start()) {
                Recorder.awaitSamples(recording, "Busy\\.main;.*\\[sleeping]", 100);
                assertEquals(sleeps, mainThreadsSleeps(jvm.pid()));
                record.signal("INT").finish().succeeded();
            }
        }
        assertEquals(0, json(recording).get("lost_samples").getAsLong());
    }

    @Test
    void aStackOfMoreThan64KibIsWhole() {
        recorder.record("--", deep(1000).words()).run().succeeded();
        List<Samples.Sample> samples = Samples.parse(Io.bytes(recording.resolve("samples.bin"))).stream()
                .filter(sample -> sample.functions().contains("records.Service.burn")).toList();
        Profiling.TIMER_FROM_LAUNCH.assertShare("3,000 frames", 98, samples, sample -> sample.isWhole()
                && sample.functions().stream().filter("records.Deep.descend"::equals).count() == 3001);
    }

    @Test
    @OnOneJdk
    void aFullBufferDropsSamplesAndCountsThem() {
        try (Jvm jvm = deep(Profiling.UNTIL_KILLED).start()) {
            RecordPidIT.awaitCpuTime(jvm.pid());
            try (Child record = recorder.record("--event", "wall", "--frequency", 2000, "--pid", jvm.pid()).start()) {
                Recorder.awaitStart(recording);
                record.signal("STOP");
                for (int i = 0; i < 4; i++) {
                    RecordPidIT.awaitCpuTime(jvm.pid());
                }
                Expect.contains(record.signal("CONT").signal("INT").finish().succeeded().stdout(), "% of samples lost (");
            }
        }
        Expect.atLeast(100, json(recording).get("lost_samples").getAsLong(), "lost samples");
    }

    @Test
    void whenRecordIsKilledTheJvmIsLeftAsItWas() {
        try (Jvm jvm = RecordIT.busy().start()) {
            jvm.process().expect("ready");
            Path log = recording.resolve("code-" + jvm.pid() + ".log");
            try (Child record = recorder.record("--pid", jvm.pid()).start()) {
                RecordPidIT.awaitSamples(recording, jvm.pid());
                assertTrue(catchesTimersSignal(jvm.pid()));
                record.signal("KILL").finish();
            }
            Await.until(() -> !catchesTimersSignal(jvm.pid()) && RecordIT.isClosed(log), () -> "the timer and the log to end");
            // A timer that had stayed would kill it now.
            RecordPidIT.awaitCpuTime(jvm.pid());
            jvm.finish().result().succeeded();
        }
    }

    /** Its timer and ours fire at the same ticks, where either could take the other's handler for the program. */
    @Test
    @OnOneJdk
    void aProfilerThatHasSigprofWorksBesideTheTimer() {
        String preload = "LD_PRELOAD=" + otherProfiler("SIGPROF");
        Result launched = recorder.record("--", "env", preload, RecordIT.hot().words()).run().succeeded();
        assertTrue(launched.stdout().matches("(?s).*other profiler: kept, [1-9]\\d+ signals, \\d to idle threads.*"), launched::toString);
        RecordIT.assertMixIsAboveOuter(recording);
        assertTrue(samples(folded(recording), "count_signal") < samples(folded(recording), "Mixer\\.mix") / 20);
        try (Child jvm = Command.of("env", preload, RecordIT.busy().words()).start()) {
            jvm.expect("ready");
            Recorder second = Recorder.withTimer();
            second.record("--pid", jvm.pid(), "--duration", "1s").run().succeeded();
            Expect.atLeast(50, samples(folded(second.recording()), "Busy\\.spin"), "samples of the busy thread");
            Expect.contains(jvm.finish().succeeded().stdout(), "other profiler: kept");
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void jfrSamplesCpuTimeBesideTheTimer(boolean isTimerFirst) {
        Jdk.assumeAtLeast(25, "JFR's CPU-time sampler");
        Path flight = recorder.folder.resolve("flight.jfr");
        Launch launch = RecordIT.busy().flags("-XX:StartFlightRecording=jdk.CPUTimeSample#enabled=true,"
                + "jdk.CPUTimeSample#throttle=10ms,filename=" + flight);
        try (Child started = (isTimerFirst ? recorder.record("--", launch.words()) : Command.of(launch.words())).start()) {
            started.expect("ready");
            if (!isTimerFirst) {
                recorder.record("--pid", started.pid(), "--duration", "1s").run().succeeded();
            }
            Recorder.awaitSamples(recording, "Busy\\.spin", 100);
            started.finish().succeeded();
        }
        String events = Command.of(Jdk.tool("jfr"), "print", "--events", "jdk.CPUTimeSample", flight).run().succeeded().stdout();
        Expect.atLeast(20, events.lines().filter(line -> line.contains("Busy.spin")).count(), "of JFR's samples");
    }

    @Test
    @OnOneJdk
    void aProgramsOwnHandlerOfTheTimersSignalIsLeftAlone() {
        String preload = "LD_PRELOAD=" + otherProfiler("SIGSTKFLT");
        try (Child jvm = Command.of("env", preload, RecordIT.busy().words()).start()) {
            jvm.expect("ready");
            refused(recorder, 2, "SIGSTKFLT, is taken by other code", "--pid", jvm.pid());
            Expect.contains(jvm.finish().succeeded().stdout(), "other profiler: kept, 0 signals");
        }
    }

    @Test
    @OnOneJdk
    void aUserWithoutRootPerfOrPerfEventsGetsAProfile() {
        List<Object> become = List.of("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assumeTrue(tmp.command(become, "test", "-r", Jdk.tool("java")).run().exit() == 0, "the JDK is private");
            Result result = tmp.command(become, "env", "PATH=/nonexistent", Native.program("noperf.c"), Layout.opjvm(),
                    "record", "-o", "/tmp/mine", "--", RecordIT.hot().words()).run().succeeded();
            Expect.contains(result.stderr(), "the kernel sampler cannot sample cpu here (", "with timer, sampling the CPU clock");
            RecordIT.assertStacksReachTheirRoot(tmp.outside(Path.of("/tmp/mine")));
            RecordIT.assertMixIsAboveOuter(tmp.outside(Path.of("/tmp/mine")));
        }
    }

    private static Path otherProfiler(String signal) {
        return Native.library("other_profiler.c", "other_profiler.so", "-DSIGNAL=" + signal);
    }

    private static Launch deep(int millis) {
        return Launch.of("records.Deep", 3000, millis).unattached().flags("-Xint");
    }

    private Result record(String event, String program, Object... args) {
        return recorder.record("--event", event, "--", Launch.of(program, args).unattached().words()).run().succeeded();
    }

    private void assertPercent(double expected, double points, String part, String whole) {
        List<String> stacks = folded(recording);
        double percent = 100.0 * samples(stacks, part) / samples(stacks, whole);
        System.out.printf("JDK %d, %s: %.1f%% of %d%n", Jdk.FEATURE, part, percent, samples(stacks, whole));
        assertEquals(expected, percent, points, part);
    }

    private static boolean catchesTimersSignal(long pid) {
        return (Long.parseUnsignedLong(status(Path.of("/proc/" + pid), "SigCgt"), 16) >> SIGSTKFLT - 1 & 1) == 1;
    }

    private static long mainThreadsSleeps(long pid) {
        Path threads = Path.of("/proc/" + pid + "/task");
        return names(threads).stream().filter(id -> !id.equals("" + pid)).map(threads::resolve)
                .filter(thread -> status(thread, "Name").equals("java"))
                .mapToLong(thread -> Long.parseLong(status(thread, "voluntary_ctxt_switches"))).min().orElseThrow();
    }

    private static String status(Path folder, String field) {
        return Io.call(() -> Files.readAllLines(folder.resolve("status"))).stream().filter(line -> line.startsWith(field + ":"))
                .map(line -> line.substring(field.length() + 1).strip()).findAny().orElseThrow();
    }
}
