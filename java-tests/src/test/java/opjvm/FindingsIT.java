package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.util.List;
import java.util.Map;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.Machine;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** Each case of {@code records.Troubles} raises its finding at the line that it marks. A busy machine may add {@code starved}. */
@OnOneJdk
class FindingsIT {
    private final Recorder recorder = Recorder.withTimer();
    private List<?> wrapper = List.of();

    @Test
    void aStallIsFoundWithItsHolderWhicheverEventIsShown() {
        Expect.contains(record("stall", "cpu,wall", 3000), "* stall: ");
        JsonObject stall = assertFound("stall", "stall", "refreshPrices");
        Expect.contains(text(stall), "6 threads stood still", "ReentrantReadWriteLock", "Troubles.price", "sleeping");
        double from = stall.get("from").getAsDouble();
        assertTrue(stall.get("to").getAsDouble() - from >= 0.15, stall::toString);
        Expect.none(findings("stall", "--event", "wall", "--thread", "Finalizer"), "stalls of an idle thread");
        Expect.none(findings("stall", "--event", "wall", "--from", "" + from, "--to", "" + (from + 0.05)), "stalls in a moment");
    }

    @Test
    void aLullInTheLoadIsNoStall() {
        record("lull", "wall", 2000);
        Expect.none(findings("stall"), "stalls");
        Expect.none(findings("contention"), "contended locks");
    }

    @Test
    void contentionNamesTheHolder() {
        record("contention", "wall", 1000);
        Expect.contains(text(assertFound("contention", "contention", "writeToLedger")), "a monitor (Object)", "Troubles.book");
    }

    @Test
    void anExhaustedPoolIsContention() {
        record("pool", "wall", 1000);
        Expect.contains(text(assertFound("contention", "pool", "getConnection")), "an exhausted pool");
    }

    @Test
    void pausesAreTracedToTheAllocationsBehindThem() {
        record("gc", "cpu,alloc", 1500, "-Xmx128m");
        Expect.contains(text(assertFound("gc", "gc", "replaceAll")), "long[]");
    }

    @Test
    void longPausesAreStallsAndTheirCallerIsNamed() {
        record("pauses", "wall", 0, "-Xms1g", "-Xmn600m");
        Expect.contains(text(assertFound("gc", "pauses", "collectByHand")), "System.gc");
        Expect.contains(findings("stall").toString(), "The collector stopped all Java threads");
    }

    @Test
    void sixThreadsStarveOnOneCpu() {
        wrapper = List.of("taskset", "--cpu-list", Machine.cpus().get(0));
        record("starved", "wall", 1000);
        Expect.contains(text(assertFound("starved", "starved", "crunch")), "of 1 CPU");
    }

    @Test
    void aHugeMethodIsNotCompiled() {
        record("not-compiled", "cpu", 1000);
        Expect.contains(text(assertFound("not-compiled", "not-compiled", "huge")), "over the JIT's limit of 8,000");
    }

    @Test
    void withoutAJitNoMethodIsToBlame() {
        record("not-compiled", "cpu", 1000, "-Xint");
        Expect.none(findings("not-compiled"), "methods that are not compiled");
    }

    @Test
    void aMethodIsCompiledOverAndOver() {
        record("recompiled", "cpu", 1000, "-Xbatch", "-XX:CompileCommand=dontinline,*::applyRule");
        assertTrue(findings("recompiled").stream().anyMatch(finding -> finding.get("method").getAsString().endsWith(".applyRule")),
                () -> findings("recompiled").toString());
    }

    @Test
    void aMegamorphicCallHasItsLineAndItsTargets() {
        record("megamorphic", "cpu", 1000);
        Expect.contains(text(assertFound("megamorphic", "megamorphic", "applyAll")), "lambdas of Troubles", "Halver.applyAsInt");
    }

    /** Returns the summary. */
    private String record(String trouble, String events, int millis, String... flags) {
        return recorder.record("--event", events, "--frequency", events.equals("cpu") ? 999 : 199, "--", wrapper, Jdk.tool("java"),
                "-XX:+UseSerialGC", List.of(flags), "-cp", Layout.workloadClasses(), "records.Troubles", trouble, millis)
                .run().succeeded().stdout();
    }

    /** The weightiest of its kind must be at the line with this comment, and its command must show that method. */
    private JsonObject assertFound(String kind, String comment, String method) {
        List<JsonObject> findings = findings(kind);
        Expect.atLeast(1, findings.size(), kind + " among " + Recorder.json(recorder.recording()).get("findings"));
        JsonObject finding = findings.get(0);
        Expect.contains(finding.get("method").getAsString(), method);
        assertEquals("records/Troubles.java", finding.get("file").getAsString());
        List<String> source = Io.call(() -> Files.readAllLines(Workloads.source("records/Troubles.java")));
        assertTrue(source.get(finding.get("line").getAsInt() - 1).endsWith("// " + comment), finding::toString);
        String path = Layout.opjvm().getParent() + ":" + System.getenv("PATH");
        Command command = Command.of("sh", "-c", finding.get("command").getAsString() + " --format json").env(Map.of("PATH", path));
        Expect.contains(command.run().succeeded().stdout(), "\"name\": \"" + finding.get("method").getAsString());
        return finding;
    }

    private List<JsonObject> findings(String kind, String... filters) {
        return Recorder.json(recorder.recording(), filters).getAsJsonArray("findings").asList().stream().map(JsonElement::getAsJsonObject)
                .filter(finding -> finding.get("kind").getAsString().equals(kind)).toList();
    }

    private static String text(JsonObject finding) {
        return finding.get("text").getAsString();
    }
}
