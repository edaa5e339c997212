package opjvm;

import static opjvm.RecordIT.refused;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.names;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Machine;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Events, many threads and processes, and what {@code record} says of the time that has no samples. */
@OnOneJdk
class SamplersIT {
    private static final String IDLE_HINT = "mostly idle; to see what it waits for";

    @ParameterizedTest
    @CsvSource({"kernel, cpu", "timer, cpu", "timer, wall"})
    void twoThousandThreadsAreJoined(String sampler, String event) {
        Recorder recorder = Recorder.with(sampler);
        try (Jvm jvm = Launch.of("records.Crowd", 2000).unattached().start()) {
            jvm.process().expect("ready");
            recorder.record("--event", event, "--pid", jvm.pid(), "--duration", event.equals("wall") ? "2s" : "5s").run().succeeded();
            jvm.finish().result().succeeded();
        }
        long members = json(recorder.recording()).getAsJsonArray("threads").asList().stream()
                .filter(thread -> thread.getAsJsonObject().get("name").getAsString().startsWith("member-")).count();
        Expect.atLeast(event.equals("wall") ? 2000 : 50, members, "threads with samples");
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer"})
    void eachJvmOfAScriptHasItsNames(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        recorder.record("-o", "a,b", "--", "sh", "-c", "\"$@\" & \"$@\"; wait; \"$@\"", "sh", RecordIT.hot().words()).run().succeeded();
        Path recording = recorder.folder.resolve("a,b");
        assertEquals(3, names(recording).stream().filter(name -> name.startsWith("code-")).count());
        RecordIT.assertStacksReachTheirRoot(recording);
        RecordIT.assertMixIsAboveOuter(recording);
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "perf"})
    void pageFaultsAreCountedWhereTheHeapIsTouched(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        Launch touching = Launch.of("probe.Hello").unattached().flags("-Xms256m", "-XX:+AlwaysPreTouch", "-XX:-UseTransparentHugePages");
        Result result = recorder.record("--event", "page-faults", "--", touching.words()).run().succeeded();
        assertTrue(result.stdout().matches("(?s).*, about [\\d,]+ page-faults\n.*"), result::stdout);
        JsonObject report = json(recorder.recording());
        assertEquals(List.of("page-faults", "events"), Stream.of("event", "unit").map(key -> report.get(key).getAsString()).toList());
        Expect.atLeast(1, samples(folded(recorder.recording()), "[Pp]re_?[Tt]ouch"), "samples that touch the heap");
    }

    /** JMH passes its own JVM's flags on to a fork, which has the same one in its environment. */
    @ParameterizedTest
    @CsvSource({"kernel, cpu", "timer, cpu", "timer, wall"})
    void aJvmThatGetsTheFlagTwiceIsRecordedOnce(String sampler, String event) {
        Recorder recorder = Recorder.with(sampler);
        recorder.record("-e", event, "--", "sh", "-c", "exec \"$0\" \"$JAVA_TOOL_OPTIONS\" \"$@\"", RecordIT.hot().words()).run().succeeded();
        assertEquals(1, names(recorder.recording()).stream().filter(name -> name.startsWith("code-")).count());
        assertEquals("[]", json(recorder.recording()).get("warnings").toString());
        Expect.atLeast(20, samples(folded(recorder.recording()), "Mixer\\.mix"), "samples in the hot method");
    }

    @Test
    void anEventThatCannotBeHadGetsItsCauseAndCure() {
        Recorder recorder = Recorder.withKernel();
        refused(recorder, 2, "knows no event cycels; give cpu, wall,", "--profiler", "kernel", "-e", "cycels", "--", "true");
        refused(recorder, 2, "--event wall needs --profiler timer", "--profiler", "kernel", "-e", "wall", "--", "true");
        refused(recorder, 2, "cannot count page-faults", "--profiler", "timer", "-e", "page-faults", "--", "true");
        refused(recorder, 2, "leave out --keep-raw", "--profiler", "timer", "--keep-raw", "--", "true");
        refused(Recorder.withTimer(), 2, "CAP_PERFMON", "-e", "page-faults", "--", "true");
        boolean hasCounters = Machine.canSample("cycles");
        refused(recorder, 2, hasCounters ? "ran no JVM" : "no hardware counters", "-e", "instructions", "--", "true");
    }

    /** No thread runs for a whole period. */
    @Test
    void timeThatTheSamplesMissIsAnnounced() {
        Recorder recorder = Recorder.withKernel();
        try (Jvm jvm = Launch.of("records.Crowd", 2000).unattached().start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--profiler", "kernel", "--frequency", 20, "--pid", jvm.pid()).start()) {
                for (int i = 0; i < 5; i++) {
                    RecordPidIT.awaitSamples(recorder.recording(), jvm.pid());
                }
                Result result = record.signal("INT").finish();
                Expect.contains((result.stdout() + result.stderr()).replaceAll("\\s+", " "), "the samples cover only ", "--profiler timer");
            }
        }
    }

    @Test
    void anIdleJvmGetsAHint() {
        try (Jvm jvm = Launch.of("probe.Puppet").unattached().start()) {
            jvm.process().expect("ready");
            Result result = recordBriefly(jvm);
            Expect.contains(result.stderr(), IDLE_HINT);
            assertFalse(result.stdout().contains("cover only"), result::toString);
        }
    }

    @Test
    void aBusyJvmIsNotCalledIdle() {
        try (Jvm jvm = RecordIT.busy().start()) {
            jvm.process().expect("ready");
            Result result = recordBriefly(jvm);
            assertFalse(result.stderr().contains(IDLE_HINT) || result.stdout().contains("cover only"), result::toString);
        }
    }

    @Test
    void aJvmThatGetsLittleOfItsCpuIsToldSo() {
        List<Object> onOneCpu = List.of("taskset", "--cpu-list", Machine.cpus().get(0));
        try (Child jvm = Command.of(onOneCpu, RecordIT.busy().words()).start()) {
            jvm.expect("ready");
            Command.of("renice", "--priority", 12, names(Path.of("/proc/" + jvm.pid() + "/task"))).run().succeeded();
            try (Child rival = Command.of(onOneCpu, "sh", "-c", "echo ready; while :; do :; done").start()) {
                rival.expect("ready");
                Result result = Recorder.withKernel().record("--pid", jvm.pid(), "--duration", "1.5").run().succeeded();
                Expect.contains(result.stdout(), "starved: Threads waited for a CPU");
                assertFalse(result.stderr().contains(IDLE_HINT), result::toString);
            }
        }
    }

    @Test
    void anUnknownEventGetsOneError() {
        String errors = refused(Recorder.withKernel(), 2, "there is no event cycels here; give cpu, wall,", "-e", "cycels", "--", "true");
        assertEquals(1, errors.lines().count(), errors);
    }

    @Test
    void aProgramThatFailsGetsNoAdviceOnClassArchives() {
        Result failed = Recorder.withTimer().record("--", "sh", "-c", "\"$@\"; exit 1", "sh", Launch.of("probe.Hello").unattached().words()).run();
        assertEquals(1, failed.exit());
        assertFalse((failed.stdout() + failed.stderr()).contains("class archive"), failed::toString);
        assertFalse(refused(Recorder.withKernel(), 1, "ran no JVM", "--", "false").contains("class archive"));
        assertFalse(refused(Recorder.withTimer(), 1, "ran no JVM", "--", "false").contains("class archive"));
    }

    @Test
    void aUserWhoMayHaveNoTimersIsToldOnlyThat() {
        Result result = Recorder.withTimer().record("--", "prlimit", "--sigpending=0", RecordIT.hot().words()).run();
        String text = (result.stdout() + result.stderr()).replaceAll("\\s+", " ");
        Expect.contains(text, "raise its `ulimit -i`");
        assertFalse(text.contains("--profiler kernel") || text.contains("record a busy JVM"), text);
    }

    private static Result recordBriefly(Jvm jvm) {
        return Recorder.withKernel().record("--pid", jvm.pid(), "--duration", "1.5").run().succeeded();
    }
}
