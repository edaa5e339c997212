package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import opjvm.dump.CodeLog;
import opjvm.dump.Dump;
import opjvm.dump.Line;
import opjvm.dump.Region;
import opjvm.dump.Samples.Sample;
import opjvm.harness.Attach;
import opjvm.harness.Disassembly;
import opjvm.harness.Expect;
import opjvm.harness.Gprofng;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Kotlin;
import opjvm.harness.Launch;
import opjvm.harness.OnG1;
import opjvm.harness.Profiling;
import opjvm.harness.Recorder;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.vtune.Code;
import opjvm.vtune.Collector;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Kotlin numbers the lines that it has inlined past the end of the file. The agent maps them back. */
class KotlinIT {
    private static final String PRICE = "Lshop/MainKt;price(J)J";
    private static final String CALLS = "Lshop/CallsKt;calls(J)J";
    private static final String COPY = "Lshop/CallsKt$special$$inlined$later$1;applyAsLong(J)J";
    /** For each call of {@code leaf}, outermost first. */
    private static final List<String> IN_CALLS = List.of(
            "shop/Calls.kt:9",
            "shop/Calls.kt:10 shop/Calls.kt:6",
            "shop/Calls.kt:11 tools/Steps.kt:10",
            "shop/Calls.kt:11 tools/Steps.kt:7",
            "shop/Calls.kt:12 tools/Steps.kt:15",
            "shop/Calls.kt:13",
            "shop/Calls.kt:14 tools/Steps.kt:7",
            "shop/Calls.kt:16");
    /** The map does not say where the object calls the lambda. */
    private static final List<String> IN_COPY = List.of(
            "tools/Steps.kt:21",
            "tools/Steps.kt:0 shop/Calls.kt:20",
            "tools/Steps.kt:0 shop/Calls.kt:21 shop/Calls.kt:6");

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void callsAreOnTheirTrueLinesInEachOutput(boolean attach) {
        Collector collector = new Collector();
        Path folder = Scratch.folder("log");
        Run run = run(collector.around(compiled()).flags("-Xcheck:jni"), attach,
                "output=oprofile+vtune+codelog,dir=" + folder);
        Expect.none(run.messages("warning"), "warnings");
        // JDK 8's launcher sets -Xcheck:jni off by itself, before the program's two lines.
        assertTrue(run.stdout().lines().count() <= (Jdk.FEATURE == 8 ? 3 : 2), run::stdout);
        CodeLog log = CodeLog.parse(Io.bytes(folder.resolve("code-" + run.pid() + ".log")));
        for (String method : List.of(CALLS, COPY)) {
            List<String> expected = method.equals(CALLS) ? IN_CALLS : IN_COPY;
            Region region = run.dump().last(method);
            List<Long> calls = leafCalls(region, run.dump());
            assertEquals(expected.stream().map(stack -> stack.replaceFirst(".* ", "")).toList(),
                    calls.stream().map(call -> region.lineAt(call).orElseThrow().place()).toList());
            Code code = collector.recording().last(method);
            assertEquals(expected, calls.stream().map(call -> String.join(" ", code.placesAt(call))).toList());
            Set<String> logged = log.loads().stream().filter(load -> load.name().equals(method))
                    .flatMap(load -> load.stacks().stream()).map(stack -> String.join(" ", stack))
                    .collect(Collectors.toSet());
            assertTrue(logged.containsAll(expected), logged::toString);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aMalformedMapIsIgnored(boolean attach) {
        Run run = run(withMain(bytes -> bytes.replace("3#2,5:", "3#9,5:")), attach, "output=oprofile");
        Expect.none(run.messages("warning"), "warnings");
        Set<String> places = places(run, PRICE);
        assertTrue(places.contains("shop/Main.kt:15") && places.stream().allMatch(at -> at.startsWith("shop/Main.kt:")),
                places::toString);
    }

    /** Before 1.8, Kotlin wrote the map only as an attribute, which comes last. */
    @Test
    void anOldClassIsMappedFromLaunchAndKeepsItsRawLinesAfterAnAttach() {
        UnaryOperator<String> old = bytes -> bytes.replaceFirst("SMAP\n", "none\n")
                .replace("internal/SourceDebugExtension;", "internal/SourceDebugExtensioN;");
        Set<String> places = places(run(withMain(old), false, "output=oprofile"), PRICE);
        assertTrue(places.contains("shop/Util.kt:4"), places::toString);

        Run run = run(withMain(old), true, "output=oprofile");
        Set<String> raw = places(run, PRICE);
        assertTrue(raw.contains("shop/Main.kt:15") && raw.stream().allMatch(at -> at.startsWith("shop/Main.kt:")),
                raw::toString);
        Expect.contains(Expect.only(run.messages("warning")), "such as shop/MainKt,");
        assertTrue(places(run, CALLS).contains("tools/Steps.kt:7"), "other classes are mapped");
    }

    @OnG1
    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void theTimeIsOnTheInlineFunctionsLineUnderItsCall(boolean byPid) {
        Recorder recorder = Recorder.withKernel();
        if (byPid) {
            // Without the flag, code from before an attach has lines only at calls and safepoints.
            try (Jvm jvm = Attach.expectedBy(stirring(20_000)).unattached().flags("-XX:+UnlockDiagnosticVMOptions",
                    "-XX:+DebugNonSafepoints").start()) {
                jvm.process().expect("ready");
                recorder.record("--pid", jvm.pid(), "--duration", "500ms").run().succeeded();
                jvm.finish().result().succeeded();
            }
        } else {
            recorder.record("--", stirring(200_000).unattached().words()).run().succeeded();
        }
        List<JsonObject> lines = Recorder.json(recorder.recording()).getAsJsonArray("lines").asList().stream()
                .map(JsonElement::getAsJsonObject).toList();
        List<String> stacks = Recorder.folded(recorder.recording());
        long inPrice = Recorder.samples(stacks, "shop.MainKt.price;shop.UtilKt.<inline>");
        Expect.atLeast(20, (int) inPrice, "samples in the inline function");
        long onLine = samples(lines, "shop/Util.kt", 5, "self");
        System.out.println("KotlinIT on Util.kt:5: " + onLine + " of " + inPrice);
        assertTrue(onLine > inPrice / 2, lines::toString);
        assertTrue(samples(lines, "shop/Main.kt", 2, "total") >= inPrice, lines::toString);
        Expect.none(lines.stream().filter(line -> line.get("file").getAsString().equals("shop/Main.kt")
                && line.get("line").getAsInt() > 12).toList(), "lines past the end of the file");
    }

    @OnG1
    @ParameterizedTest
    @EnumSource
    void soItIsInTheInterpreter(Profiling profiling) {
        List<Sample> samples = profiling.record(500, millis -> Kotlin.shop((int) millis * 10).flags("-Xint").unattached().words())
                .where(sample -> sample.functions().contains("shop.MainKt.price"));
        profiling.assertShare("Kotlin's inline function", 98, samples,
                sample -> sample.frames().toString().matches(".*MainKt.price:2, shop.UtilKt.<inline>:[3-7].*"));
    }

    /** gprofng takes one file for each function. */
    @Test
    void gprofngCountsTheTimeOnTheCall() {
        // Where gprofng cannot sample the JVM's threads, it may still sample the agent's writer.
        Gprofng control = new Gprofng();
        control.collecting(stirring(200_000).unattached(), "-p", "hi").run();
        assumeTrue(control.rows("-functions").get(0).seconds() > 0,
                "this gprofng gets no samples from " + Jdk.HOME + " without the agent");
        Gprofng gprofng = new Gprofng();
        gprofng.collecting(stirring(200_000), "-p", "hi").run();
        List<Gprofng.Row> rows = gprofng.rows("-lines");
        List<String> lines = rows.stream().map(Gprofng.Row::name).filter(name -> name.startsWith(PRICE + ", line "))
                .distinct().toList();
        assertEquals(List.of(PRICE + ", line 2 in \"Main.kt\""), lines);
    }

    private static Launch stirring(int rounds) {
        return Kotlin.shop(rounds).flags("-Xbatch", "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=dontinline,shop.MainKt::price");
    }

    /** C1 keeps the calls in their order. It records the lines of calls, and of the loop's head. */
    private static Launch compiled() {
        return stirring(3000).flags("-XX:TieredStopAtLevel=1", "-XX:CompileCommand=dontinline,tools.*::*",
                "-XX:CompileCommand=dontinline,shop.*::*");
    }

    /** With the bytes of MainKt.class, as Latin-1, changed. */
    private static Launch withMain(UnaryOperator<String> change) {
        Path folder = Scratch.folder("classes");
        String original = new String(Io.bytes(Kotlin.CLASSES.resolve("shop/MainKt.class")), ISO_8859_1);
        String changed = change.apply(original);
        assertNotEquals(original, changed);
        Io.call(() -> Files.writeString(Files.createDirectory(folder.resolve("shop")).resolve("MainKt.class"), changed,
                ISO_8859_1));
        return compiled().classPathFirst(folder);
    }

    private static Run run(Launch launch, boolean attach, String options) {
        if (!attach) {
            return launch.options(options).run();
        }
        try (Jvm jvm = Attach.expectedBy(launch).unattached().start()) {
            jvm.process().expect("ready");
            Attach.agent(jvm, options);
            Run run = jvm.finish();
            run.result().succeeded();
            return run;
        }
    }

    private static List<Long> leafCalls(Region caller, Dump dump) {
        return Disassembly.calls(caller).stream()
                .filter(call -> LinesIT.isToALeaf(call, caller, dump)
                        || dump.named("Ltools/Stepping;leaf(J)J").stream().anyMatch(it -> it.contains(call.target())))
                .map(Disassembly.Call::address).toList();
    }

    private static Set<String> places(Run run, String method) {
        return run.dump().last(method).lines().stream().map(Line::place).collect(Collectors.toSet());
    }

    private static long samples(List<JsonObject> lines, String file, int number, String column) {
        return lines.stream()
                .filter(line -> line.get("file").getAsString().equals(file) && line.get("line").getAsInt() == number)
                .mapToLong(line -> line.get(column).getAsLong()).sum();
    }
}
