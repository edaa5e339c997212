package opjvm;

import static opjvm.RecordIT.refused;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.json;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Path;
import java.time.Instant;
import java.util.List;
import opjvm.dump.Samples;
import opjvm.harness.Applies;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.Machine;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A recording's several events, its chunks, its date and its markers. */
@OnG1
@Isolated("by the wall clock, the right answers hold only for threads that get a CPU when they want one")
class EventsIT {
    @OnOneJdk
    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer"})
    void oneRunSaysWhatAServiceComputesAndWhatItWaitsFor(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        Path recording = recorder.recording();
        recorder.record("-e", "cpu,wall", "--chunk", "1s", "--", Launch.of("records.Service", "waits", 5000).unattached().words())
                .run().succeeded();
        double computing = percentOfTheRequest(folded(recording), "render");
        double waiting = percentOfTheRequest(folded(recording, "--event", "wall"), "callBackend");
        System.out.printf("%s: render has %.1f%% of the CPU time, and callBackend %.1f%% of the wall clock%n", sampler, computing, waiting);
        assertEquals(100, computing, 5);
        assertEquals(90, waiting, 5);
        assertEquals(0, samples(folded(recording, "--event", "cpu"), "\\[sleeping]"));
        assertEquals(List.of("cpu " + (sampler.equals("kernel") ? Machine.firstSampler() : sampler), "wall timer", "holders timer"), objects(json(recording), "events").stream()
                .map(event -> event.get("name").getAsString() + " " + event.get("profiler").getAsString()).toList());

        Result unknown = Command.opjvm("report", recording, "--event", "cycles").run();
        assertEquals(2, unknown.exit());
        Expect.contains(unknown.stderr(), "has no event cycles", "cpu", "wall");
    }

    @Test
    @OnOneJdk
    void chunksAreWholeByThemselvesAndAddUp() {
        Recorder recorder = Recorder.withKernel();
        Path recording = recorder.recording();
        recorder.record("--chunk", "500ms", "--", Launch.of("demo.Hot", 4000).unattached().words()).run().succeeded();
        byte[] file = Io.bytes(recording.resolve("samples.bin"));
        Expect.atLeast(4, Samples.chunks(file), "chunks");
        // The tests' own reader forgets its tables at each chunk.
        List<Samples.Sample> all = Samples.parse(file);
        assertEquals(json(recording).get("samples").getAsLong(), all.size());
        long inMix = all.stream().filter(sample -> sample.functions().contains("demo.Mixer.mix")).count();
        assertEquals(inMix, samples(folded(recording), "demo\\.Mixer\\.mix"));
        RecordIT.assertStacksReachTheirRoot(recording);
        RecordIT.assertMixIsAboveOuter(recording);
    }

    @ParameterizedTest
    @ValueSource(strings = {"cpu", "wall", "cpu,wall"})
    void pausesAndCompilationsAreMarkedUnderAnyEvent(String event) {
        Applies.everywhereIf(event.equals("cpu,wall"));
        Recorder recorder = Recorder.withKernel();
        Instant before = Instant.now();
        Result result = recorder.record("-e", event, "--", Launch.of("records.Collected").unattached().flags("-verbose:gc").words())
                .run().succeeded();
        JsonObject report = json(recorder.recording());
        Instant started = Instant.parse(report.get("started").getAsString());
        assertTrue(started.isAfter(before) && started.isBefore(Instant.now()), started::toString);

        List<JsonObject> pauses = markers(report, "pause");
        assertEquals(result.stdout().lines().filter(line -> line.matches(".*(Pause |\\[Full GC|\\[GC pause).*")).count(), pauses.size());
        Expect.atLeast(5, pauses.size(), "pauses");
        assertTrue(pauses.stream().allMatch(pause -> pause.get("from").getAsDouble() < pause.get("to").getAsDouble()), pauses::toString);
        double span = pauses.get(pauses.size() - 1).get("from").getAsDouble() - pauses.get(0).get("to").getAsDouble();
        assertTrue(span >= 0.8, pauses::toString);
        assertFalse(markers(report, "compilation").stream().map(marker -> marker.getAsJsonObject("labels"))
                .filter(labels -> labels.get("method").getAsString().equals("demo.Hot.outer"))
                .filter(labels -> labels.get("tier").getAsString().startsWith("c2")).toList().isEmpty());
    }

    @Test
    @OnOneJdk
    void aListOfEventsThatCannotBeRecordedIsRefused() {
        Recorder recorder = Recorder.withKernel();
        refused(recorder, 2, "`wal` cannot be one of several events", "-e", "cpu,wal", "--", "true");
        refused(recorder, 2, "--event has cpu twice", "-e", "cpu,cpu", "--", "true");
        refused(recorder, 2, "one event at a time", "-e", "cpu,wall", "--keep-raw", "--", "true");
    }

    private static double percentOfTheRequest(List<String> stacks, String method) {
        return 100.0 * samples(stacks, "Service\\." + method) / samples(stacks, "Service\\.(callBackend|render)");
    }

    private static List<JsonObject> markers(JsonObject report, String kind) {
        return objects(report, "markers").stream().filter(marker -> marker.get("kind").getAsString().equals(kind)).toList();
    }

    private static List<JsonObject> objects(JsonObject report, String field) {
        return report.getAsJsonArray(field).asList().stream().map(JsonElement::getAsJsonObject).toList();
    }
}
