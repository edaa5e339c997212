package opjvm;

import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.summingLong;
import static java.util.stream.Collectors.toMap;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordingFile;
import opjvm.harness.Await;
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
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemCollection;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** The JDK and Mission Control read {@code --format jfr}, Mozilla's loader reads {@code firefox}, and all agree with JSON. */
@OnOneJdk
class ExportsIT {
    private static final String CPU = "jdk.ExecutionSample";
    /** An event, its type, and the field whose sum is this field of the JSON report. */
    private static final List<List<String>> TOTALS = List.of(
            List.of("wall", "profiler.WallClockSample", "samples", "samples"),
            List.of("alloc", "jdk.ObjectAllocationSample", "weight", "weight"),
            List.of("live", "profiler.LiveObject", "allocationSize", "weight"),
            List.of("malloc", "profiler.Malloc", "size", "weight"));
    private static final Map<String, JsonObject> REPORTS = new HashMap<>();

    private static Path recording;
    private static Path file;
    private static List<RecordedEvent> events;
    private static Instant before;
    private static Instant after;

    @BeforeAll
    static void record() throws IOException {
        Recorder recorder = Recorder.withTimer();
        before = Instant.now();
        recorder.record("-e", "all,malloc", "--chunk", "1s", "--", Launch.of("records.Exported", 8).unattached().words())
                .run().succeeded();
        after = Instant.now();
        recording = recorder.recording();
        file = recording.resolve("profile.jfr");
        Expect.contains(Command.opjvm("report", recording, "--format", "jfr").run().succeeded().stdout(), "wrote " + file);
        events = RecordingFile.readAllEvents(file);
    }

    @Test
    void theJdkFindsTheTotalOfEachEvent() {
        String summary = Command.of(Jdk.tool("jfr"), "summary", file).run().succeeded().stdout().replaceAll(" +", " ");
        Expect.contains(summary, CPU + " " + total("cpu", "samples") + " ");
        for (List<String> row : TOTALS) {
            assertEquals(total(row.get(0), row.get(3)), ofType(row.get(1)).mapToLong(it -> it.getLong(row.get(2))).sum(), row.get(0));
        }
        Expect.contains(Command.of(Jdk.tool("jfr"), "print", "--stack-depth", 2, file).run().succeeded().stdout(),
                "records.Checkout.parse(long, int) line: ", "objectClass = long[] ", "monitorClass = records.Exported$Gate ");
    }

    @Test
    void missionControlFindsThemToo() throws Exception {
        IItemCollection items = JfrLoaderToolkit.loadEvents(file.toFile());
        for (List<String> row : TOTALS) {
            assertEquals(total(row.get(0), row.get(3)), values(items, row.get(1), row.get(2)).mapToLong(IQuantity::longValue).sum());
        }
        IItemIterable cpu = Expect.only(items.apply(ItemFilters.type(CPU)).stream().toList());
        Function<IItem, String> thread = item -> JfrAttributes.EVENT_THREAD.getAccessor(cpu.getType()).getMember(item).getThreadName();
        Function<IItem, String> top = item -> {
            var frame = JfrAttributes.EVENT_STACKTRACE.getAccessor(cpu.getType()).getMember(item).getFrames().get(0);
            return frame.getMethod().getMethodName() + frame.getMethod().getFormalDescriptor();
        };
        assertEquals(total("cpu", "samples"), cpu.getItemCount());
        assertEquals(sums(ofType(CPU), it -> it.getThread("sampledThread").getJavaName() + top(it).getMethod().getName()
                + top(it).getMethod().getDescriptor(), it -> 1), sums(cpu.stream(), it -> thread.apply(it) + top.apply(it), it -> 1));
        values(items, CPU, "startTime").forEach(it -> assertDuringRecording(Instant.ofEpochMilli(it.clampedLongValueIn(UnitLookup.EPOCH_MS))));
    }

    @Test
    void framesHaveTheirDescriptorsLinesAndTypes() {
        List<RecordedFrame> frames = ofType(CPU).flatMap(it -> it.getStackTrace().getFrames().stream()).toList();
        List<RecordedFrame> own = frames.stream().filter(it -> name(it).equals("records.Checkout.parse")).toList();
        assertEquals(Set.of("(JI)J"), own.stream().map(it -> it.getMethod().getDescriptor()).collect(toSet()));
        Set<Integer> lines = objects(report("cpu"), "lines").filter(it -> text(it, "method").equals("records.Checkout.parse"))
                .map(it -> it.get("line").getAsInt()).collect(toSet());
        assertTrue(own.stream().allMatch(it -> it.getLineNumber() == -1 || lines.contains(it.getLineNumber())));
        assertTrue(own.stream().anyMatch(it -> it.getLineNumber() > 0 && Set.of("JIT compiled", "C1 compiled", "Inlined").contains(it.getType())));
        assertEquals(Set.of("Interpreted"), types(frames, "records.Exported.main"));
        assertEquals(Set.of("C++"), types(frames, "libjvm.so.JavaCalls::call_helper"));
    }

    @Test
    void eachThreadHasItsIdAndEachEventItsDate() {
        events.forEach(event -> List.of(event.getStartTime(), event.getEndTime()).forEach(ExportsIT::assertDuringRecording));
        assertEquals(sums(objects(report("alloc"), "threads"), it -> text(it, "name") + " " + it.get("tid"), it -> it.get("weight").getAsLong()),
                sums(ofType("jdk.ObjectAllocationSample"), it -> it.getThread().getJavaName() + " " + it.getThread().getOSThreadId(),
                        it -> it.getLong("weight")));
    }

    @Test
    void waitsPausesAndCompilationsAreTheJdksOwnEvents() {
        Map<String, Long> tiers = sums(objects(report("wall"), "tiers"), it -> text(it, "tier"), it -> it.get("weight").getAsLong());
        assertEquals(tiers.get("monitor-wait"), ofType("jdk.JavaMonitorEnter").mapToLong(it -> it.getDuration().toNanos()).sum());
        assertEquals(tiers.get("lock-wait"), ofType("jdk.ThreadPark").mapToLong(it -> it.getDuration().toNanos()).sum());
        assertTrue(ofType("jdk.ThreadPark").anyMatch(it -> it.getThread().getJavaName().equals("locking")
                && name(top(it)).equals("jdk.internal.misc.Unsafe.park")));
        Map<String, Long> markers = sums(objects(report("cpu"), "markers").filter(it -> !it.toString().contains("\"java\"")),
                it -> text(it, "kind"), it -> 1);
        assertEquals(markers.get("pause"), ofType("jdk.GCPhasePause").count());
        assertEquals(markers.get("compilation"), ofType("jdk.Compilation").count());
    }

    @Test
    void filtersApplyToEveryEventAndOneCanBeNamed() throws IOException {
        Path kept = Scratch.folder("jfr").resolve("kept.jfr");
        // The first event has no such sample.
        Command.opjvm("report", recording, "--filter", "long[]", "--exclude", "(long[]", "--thread", "main", "-o", kept).run().succeeded();
        assertEquals(Set.of("[J"), RecordingFile.readAllEvents(kept).stream().filter(it -> it.hasField("objectClass"))
                .map(it -> it.getClass("objectClass").getName()).collect(toSet()));
        Command.opjvm("report", recording, "--event", "malloc", "-o", kept).run().succeeded();
        assertEquals(Set.of("profiler.Malloc", "jdk.GCPhasePause", "jdk.Compilation"),
                RecordingFile.readAllEvents(kept).stream().map(it -> it.getEventType().getName()).collect(toSet()));
    }

    @Test
    void whatCannotBeWrittenIsRefused() {
        Path folder = Scratch.folder("refused");
        assertFails(1, "whose name contains `nowhere`", "--filter", "nowhere", "-o", folder.resolve("a.jfr"));
        assertFails(2, "jfr has no type for holders", "--holders", "-o", folder.resolve("a.jfr"));
        assertFails(2, "there is no format for .png", "-o", folder.resolve("a.png"));
        assertEquals(List.of(), Recorder.names(folder));
    }

    @Test
    void anOldRecordingWithoutTimesKeepsItsSamples() throws IOException {
        Path old = CompatibilityIT.unpack("operf");
        Expect.contains(Command.opjvm("report", old, "--format", "jfr").run().succeeded().stderr(), "has no date");
        List<RecordedEvent> samples = RecordingFile.readAllEvents(old.resolve("profile.jfr"));
        assertEquals(Recorder.json(old).get("samples").getAsInt(), samples.size());
        assertTrue(samples.stream().anyMatch(it -> top(it).getMethod().getType().getName().startsWith("demo.")));
    }

    @Test
    void mozillasLoaderFindsTheBytesOfEachMethod() {
        Path profile = Scratch.folder("firefox").resolve("firefox.json");
        Command.opjvm("report", recording, "--event", "alloc", "--thread", "main", "-o", profile).run().succeeded();
        // The path of its socket must be short.
        Path sessions = Io.call(() -> Files.createTempDirectory("pq"));
        Function<List<?>, Result> cli = words -> Command.of(Programs.require("node"),
                Layout.workloadSources().resolveSibling("browser/node_modules/.bin/profiler-cli"), words, "--session", "s")
                .env(Map.of("PROFILER_CLI_SESSION_DIR", sessions.toString(), "PROFILER_CLI_NO_SYMBOLICATE", "1")).run();
        Result[] last = {cli.apply(List.of("load", profile))};
        try {
            // It waits only half a second for its daemon, which goes on loading.
            assertTrue(last[0].exit() == 0 || last[0].stderr().contains("has not exited"), last[0]::toString);
            Await.until(() -> (last[0] = cli.apply(List.of("thread", "functions", "--json", "--limit", 0))).exit() == 0, last[0]::toString);
        } finally {
            cli.apply(List.of("stop"));
            Command.of("rm", "-r", sessions).run();
        }
        Map<String, Long> found = sums(objects(JsonParser.parseString(last[0].stdout()).getAsJsonObject(), "functions"),
                it -> text(it, "name"), it -> it.get("totalSamples").getAsLong());
        Map<String, Long> expected = objects(Recorder.json(recording, "--event", "alloc", "--thread", "main"), "methods")
                .filter(it -> text(it, "library").isEmpty())
                .collect(toMap(it -> text(it, "name") + text(it, "parameters"), it -> it.get("total_weight").getAsLong()));
        assertTrue(expected.containsKey("records.Exported.keep()"));
        found.keySet().retainAll(expected.keySet());
        assertEquals(expected, found);
    }

    private static void assertFails(int status, String message, Object... options) {
        Result result = Command.of(Layout.opjvm(), "report", recording, List.of(options)).run();
        assertEquals(status, result.exit(), result::toString);
        Expect.contains(result.stderr(), message);
    }

    private static void assertDuringRecording(Instant date) {
        assertFalse(date.isBefore(before) || date.isAfter(after), () -> date + " is not between " + before + " and " + after);
    }

    private static Stream<IQuantity> values(IItemCollection items, String type, String field) {
        IItemIterable all = Expect.only(items.apply(ItemFilters.type(type)).stream().toList());
        var key = all.getType().getAccessorKeys().keySet().stream().filter(it -> it.getIdentifier().equals(field)).findFirst().orElseThrow();
        return all.stream().map(item -> (IQuantity) all.getType().getAccessor(key).getMember(item));
    }

    private static Stream<RecordedEvent> ofType(String type) {
        return events.stream().filter(event -> event.getEventType().getName().equals(type));
    }

    private static RecordedFrame top(RecordedEvent event) {
        return event.getStackTrace().getFrames().get(0);
    }

    private static String name(RecordedFrame frame) {
        return frame.getMethod().getType().getName() + "." + frame.getMethod().getName();
    }

    private static Set<String> types(List<RecordedFrame> frames, String method) {
        return frames.stream().filter(it -> name(it).equals(method)).map(RecordedFrame::getType).collect(toSet());
    }

    private static JsonObject report(String event) {
        return REPORTS.computeIfAbsent(event, name -> Recorder.json(recording, "--event", name));
    }

    private static long total(String event, String field) {
        long total = report(event).get(field).getAsLong();
        Expect.atLeast(1, total, event);
        return total;
    }

    static <T> Map<String, Long> sums(Stream<T> items, Function<T, String> key, ToLongFunction<T> amount) {
        return items.collect(groupingBy(key, summingLong(amount)));
    }

    static Stream<JsonObject> objects(JsonObject object, String name) {
        return object.getAsJsonArray(name).asList().stream().map(JsonElement::getAsJsonObject);
    }

    static String text(JsonObject object, String name) {
        return object.get(name).getAsString();
    }
}
