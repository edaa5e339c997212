package opjvm;

import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A recording that lacks something keeps the rest, and says so. */
@OnOneJdk
class PartialRecordingIT {
    private final Recorder recorder = Recorder.withPerf();

    @Test
    void samplesThatPerfLosesAreCountedOnce() {
        try (Jvm jvm = RecordIT.busy().start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--frequency", 4999, "--pid", jvm.pid()).start()) {
                RecordPidIT.awaitSamples(recorder.recording(), jvm.pid());
                long perf = Expect.only(ProcessHandle.of(record.pid()).orElseThrow().children().toList()).pid();
                for (String signal : List.of("-STOP", "-CONT")) {
                    Command.of("kill", signal, perf).run().succeeded();
                    RecordPidIT.awaitSamples(recorder.recording(), jvm.pid());
                }
                Expect.contains(record.signal("INT").finish().succeeded().stdout(), "% of samples lost (");
            }
        }
        JsonObject report = json(recorder.recording());
        long lost = report.get("lost_samples").getAsLong();
        Expect.atLeast(800, lost, "lost samples");
        double taken = (report.get("samples").getAsLong() + lost) / 4999.0;
        assertEquals(report.get("cpu_seconds").getAsDouble(), taken, taken / 6);
    }

    @Test
    void aDamagedCodeLogCostsOnlyItsOwnJvm() {
        String script = "\"$@\"; until set -- \"$0\"/code-*.log \"$@\"; [ -e \"$1\" ]; do shift; done;"
                + " echo junk >\"$1\"; shift; \"$@\"";
        Result result = recorder.record("--", "sh", "-c", script, recorder.recording(), RecordIT.hot().words())
                .run().succeeded();
        Expect.contains(result.stdout(), ".log is damaged (unknown magic number", "% of stacks incomplete");
        List<String> stacks = folded(recorder.recording());
        for (String frame : List.of("demo\\.Mixer\\.mix", "\\[unknown]")) {
            assertTrue(samples(stacks, frame) > samples(stacks, "") / 4, () -> frame + " in " + stacks);
        }
        assertEquals(samples(stacks, "\\[incomplete]"), json(recorder.recording()).get("incomplete_samples").getAsLong());
    }

    /** Only a JVM's libraries are secured while it runs. {@code cp} keeps the inode, and {@code install} makes another. */
    @ParameterizedTest
    @ValueSource(strings = {"cp", "install"})
    void anotherProgramThatIsReplacedLendsNoNames(String replace) throws IOException {
        Path program = Files.copy(Path.of("/bin/sh"), recorder.home.resolve("counter"));
        assertTrue(program.toFile().setExecutable(true));
        Path other = Native.library("crunch.c", "libcrunch.so", "-Dcrunch_inner=wrong_name");
        String script = "\"$PROGRAM\" -c 'i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done';"
                + " $0 \"$OTHER\" \"$PROGRAM\"; \"$@\"";
        Result result = recorder.record("--", "sh", "-c", script, replace, Launch.of("probe.Hello").unattached().words())
                .env(Map.of("OTHER", other.toString(), "PROGRAM", program.toString())).run().succeeded();
        List<String> stacks = folded(recorder.recording());
        assertEquals(0, samples(stacks, "wrong_name"));
        Expect.atLeast(20, samples(stacks, "\\[counter]"), "samples in the program");
        Expect.contains(result.stdout(), "warning: cannot read counter any more");
    }
}
