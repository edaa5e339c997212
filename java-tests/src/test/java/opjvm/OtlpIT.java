package opjvm;

import static java.util.stream.Collectors.toSet;
import static opjvm.ExportsIT.objects;
import static opjvm.ExportsIT.sums;
import static opjvm.ExportsIT.text;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.net.HttpURLConnection;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The OpenTelemetry Collector's own receiver, built from {@code collector/}, decodes {@code --otlp} and {@code --format otlp}. */
@OnOneJdk
class OtlpIT {
    private static final Map<String, String> TYPES = Map.of("cpu", "cpu/nanoseconds", "wall", "wall/nanoseconds",
            "holders", "holders/nanoseconds", "alloc", "alloc_space/bytes", "live", "inuse_space/bytes",
            "malloc", "native_alloc_space/bytes", "native-live", "native_inuse_space/bytes");
    private static final long MILLISECOND = 1_000_000;

    private static Path recording;
    /** The profiles that the receiver has decoded. */
    private static List<JsonObject> sent;
    private static List<JsonObject> posted;
    private static long before;
    private static long after;

    @BeforeAll
    static void record() throws IOException {
        Path url = Scratch.folder("collector").resolve("url");
        try (Child receiver = Command.of(buildReceiver(), url).start()) {
            receiver.expect("ready");
            Recorder recorder = Recorder.withTimer();
            recorder.environment.putAll(Map.of("OTEL_SERVICE_NAME", "sent", "OTEL_RESOURCE_ATTRIBUTES", "service.name=other,team=a%2Cb"));
            before = System.currentTimeMillis() * MILLISECOND;
            Result result = recorder.record("-e", "all,malloc,native-live", "--chunk", "500ms", "--otlp", Io.text(url), "--",
                    Launch.of("records.Exported", 14).unattached().words()).run().succeeded();
            after = System.currentTimeMillis() * MILLISECOND;
            assertFalse(result.stderr().contains(Io.text(url)), result::toString);

            recording = recorder.recording();
            Command.opjvm("report", recording, "--format", "otlp").env(Map.of("OTEL_SERVICE_NAME", "posted")).run().succeeded();
            post(recording.resolve("profile.otlp"), Io.text(url));
            List<JsonObject> profiles = receiver.finish().succeeded().stdout().lines().skip(1)
                    .map(line -> JsonParser.parseString(line).getAsJsonObject()).toList();
            sent = profiles.stream().filter(it -> text(it.getAsJsonObject("resource"), "service.name").equals("sent")).toList();
            posted = profiles.stream().filter(it -> text(it.getAsJsonObject("resource"), "service.name").equals("posted")).toList();
        }
    }

    @Test
    void eachThreadHasItsWeightOfEachEvent() {
        TYPES.forEach((event, type) -> {
            Map<String, Long> expected = sums(objects(Recorder.json(recording, "--event", event), "threads"),
                    it -> text(it, "name") + " " + it.get("tid"), it -> it.get("weight").getAsLong());
            Expect.atLeast(1, expected.size(), "threads in " + event);
            List<JsonObject> chunks = ofType(sent, type);
            // Each snapshot replaces the one before.
            List<JsonObject> counted = event.endsWith("live") ? chunks.subList(chunks.size() - 1, chunks.size()) : chunks;
            for (List<JsonObject> profiles : List.of(counted, List.of(Expect.only(ofType(posted, type))))) {
                assertEquals(expected, sums(samples(profiles), it -> text(it.getAsJsonObject("attributes"), "thread.name") + " "
                        + it.getAsJsonObject("attributes").get("thread.id"), it -> numbers(it, "values").sum()), event);
            }
        });
        Expect.atLeast(2, ofType(sent, "wall/nanoseconds").size(), "chunks");
    }

    @Test
    void eachLineHasItsTime() {
        Map<String, Long> expected = sums(objects(Recorder.json(recording), "lines").filter(it -> it.get("self").getAsLong() > 0),
                it -> text(it, "method") + text(it, "parameters") + text(it, "file") + it.get("line"), it -> it.get("self_weight").getAsLong());
        Expect.atLeast(2, expected.size(), "lines");
        for (List<JsonObject> profiles : List.of(sent, posted)) {
            assertEquals(expected, sums(samples(ofType(profiles, "cpu/nanoseconds")).filter(it -> top(it).get("line").getAsInt() > 0),
                    it -> text(top(it), "name") + text(top(it), "file") + top(it).get("line"), it -> numbers(it, "values").sum()));
        }
    }

    @Test
    void samplesLieWithinTheirProfileAndThatWithinTheRecording() {
        for (JsonObject profile : Stream.concat(sent.stream(), posted.stream()).toList()) {
            long start = profile.get("time").getAsLong(), end = start + profile.get("duration").getAsLong();
            assertTrue(before <= start && end <= after, () -> start + " to " + end + " is not within " + before + " to " + after);
            objects(profile, "samples").forEach(sample -> {
                assertEquals(text(profile, "type").contains("inuse") ? 0 : numbers(sample, "values").count(), numbers(sample, "times").count());
                assertTrue(numbers(sample, "times").allMatch(time -> start <= time && time < end));
            });
        }
    }

    @Test
    void resourcesFramesAndWaitsHaveTheirAttributes() {
        JsonObject resource = sent.get(0).getAsJsonObject("resource");
        assertEquals(Set.of("service.name", "team", "host.name", "process.pid", "process.runtime.version"), resource.keySet());
        assertEquals("a,b", text(resource, "team"));
        assertEquals(objects(Recorder.json(recording), "threads").findFirst().orElseThrow().get("pid"), resource.get("process.pid"));

        List<JsonObject> frames = samples(ofType(sent, "cpu/nanoseconds")).flatMap(it -> objects(it, "frames")).toList();
        assertEquals(Set.of("jvm"), frames.stream().filter(it -> text(it, "name").startsWith("records."))
                .map(it -> text(it, "profile.frame.type")).collect(toSet()));
        assertEquals(Set.of("native " + Jdk.buildId()), frames.stream().filter(it -> text(it, "mapping").endsWith("libjvm.so"))
                .map(it -> text(it, "profile.frame.type") + " " + (it.has("process.executable.build_id.gnu") ? text(it, "process.executable.build_id.gnu") : ""))
                .collect(toSet()));
        assertEquals(Set.of("waiting for a monitor"), samples(sent).filter(it -> text(top(it), "name").equals("[waiting for a monitor]"))
                .map(it -> text(it.getAsJsonObject("attributes"), "opjvm.state")).collect(toSet()));
    }

    /** It takes a minute or two the first time, so CI has begun it early, in {@code .ci/build-collector}. */
    private static Path buildReceiver() {
        Path source = Layout.workloadSources().resolveSibling("collector"), program = source.resolveSibling("target/collector");
        Command build = Command.of(Programs.require("go"), "build", "-o", program, ".").in(source)
                .env(Map.of("CGO_ENABLED", "0", "GOTOOLCHAIN", "local", "GOFLAGS", "-buildvcs=false"));
        try (Child go = build.start()) {
            Result result = go.finish(Duration.ofMinutes(15));
            assumeFalse(result.stderr().matches("(?s).*(requires go|invalid go version).*"), "go is too old for the OTLP receiver");
            result.succeeded();
        }
        return program;
    }

    private static void post(Path file, String url) throws IOException {
        var connection = (HttpURLConnection) URI.create(url + "/v1development/profiles").toURL().openConnection(Proxy.NO_PROXY);
        connection.setRequestProperty("Content-Type", "application/x-protobuf");
        connection.setDoOutput(true);
        Files.copy(file, connection.getOutputStream());
        assertEquals(200, connection.getResponseCode());
    }

    private static List<JsonObject> ofType(List<JsonObject> profiles, String type) {
        return profiles.stream().filter(it -> text(it, "type").equals(type)).toList();
    }

    private static Stream<JsonObject> samples(List<JsonObject> profiles) {
        return profiles.stream().flatMap(it -> objects(it, "samples"));
    }

    private static JsonObject top(JsonObject sample) {
        return sample.getAsJsonArray("frames").get(0).getAsJsonObject();
    }

    private static LongStream numbers(JsonObject sample, String name) {
        return sample.getAsJsonArray(name).asList().stream().mapToLong(JsonElement::getAsLong);
    }
}
