package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.ClassFile;
import opjvm.harness.Expect;
import opjvm.harness.Gprofng;
import opjvm.harness.Gprofng.Function;
import opjvm.harness.Gprofng.Row;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** The whole way, with the real gprofng. */
class GprofngIT {
    private static final String GENERATED = "Ldemo/Gen\\d{6};applyAsLong\\(J\\)J";
    /** Where HotSpot assembles code before it copies it. Nothing runs there. */
    private static final String SCRATCH_BUFFER = "adapters|.*[Tt]emp.*Buffer|.*scratch.*";

    private static List<Row> control;

    /** The functions of a run without the agent. Skips the test if this gprofng cannot sample this JDK. */
    private static List<Row> assumeSampled() {
        if (control == null) {
            control = hot(Launch.of("demo.Hot", 1500).unattached()).rows("-functions");
        }
        assumeTrue(control.get(0).seconds() > 0,
                "this gprofng gets no samples from " + Jdk.HOME + " without the agent: see docs/troubleshooting.md");
        return control;
    }

    private static Gprofng hot(Launch launch) {
        Gprofng gprofng = new Gprofng();
        // In a long run, main would be compiled with outer inside it.
        launch.flags("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,demo.Hot::outer");
        assertEquals("", gprofng.collecting(launch).run().stderr());
        return gprofng;
    }

    @Test
    void withoutTheAgentTheTimeIsUnknown() {
        List<Row> functions = assumeSampled();
        show("-functions, without the agent", functions);
        assertEquals("<Unknown>", functions.get(1).name());
        assertEquals(0, percent(functions, "demo/Hot"));
    }

    @Test
    void withNoOptionTheTimeIsInTheHotMethodWithItsLinesAndInstructions() {
        assumeSampled();
        Gprofng gprofng;
        List<Row> functions;
        int millis = 2000;
        // The program runs by the clock. On a busy machine it needs longer to outweigh the JVM's start.
        do {
            gprofng = hot(Launch.of("demo.Hot", millis *= 2));
            functions = gprofng.rows("-functions");
        } while (functions.get(0).seconds() < 2.5 && millis < 32_000);
        show("-functions", functions);
        double inOuter = percent(functions, Workloads.HOT_OUTER);
        assertTrue(inOuter > 90, functions::toString);

        // Line 8 calls Mixer.mix, whose own lines 7 to 9 would spread the time.
        List<Row> lines = gprofng.rows("-lines");
        show("-lines", lines);
        assertTrue(percent(lines, Workloads.HOT_OUTER + ", line 8 in \"Hot.java\"") > 0.8 * inOuter, lines::toString);

        // The number chooses among the compilations. The last has Mixer.mix in it, and only that multiplies.
        String assembly = gprofng.display("-disasm", Workloads.HOT_OUTER, gprofng.named(Workloads.HOT_OUTER).size());
        Expect.contains(assembly, "<Function: " + Workloads.HOT_OUTER + ">", "x = Mixer.mix(x);");
        assertTrue(assembly.lines().anyMatch(l -> l.matches(".*\\[ *8\\] +\\w+: +(imul|mul|madd)\\s.*")), assembly);
        Expect.none(gprofng.overlaps(), "overlaps");
    }

    @Test
    void samplesAtAReusedAddressGoToTheClassThatHeldItThen() {
        assumeSampled();
        Gprofng gprofng = new Gprofng();
        // Before JDK 20 a sweeper frees code, and takes its time.
        int classes = Jdk.FEATURE < 20 ? 1600 : 800;
        gprofng.collecting(Launch.of("demo.Churn", classes, 1_000_000).options("output=gprofng")
                .flags("-Xbatch", "-XX:ReservedCodeCacheSize=8m", "-XX:CompileCommand=quiet")
                .flags("-XX:CompileCommand=dontinline,demo.Gen*::applyAsLong"), "-p", "hi").run();

        Map<Long, String> holders = new HashMap<>();
        Set<String> heirs = new HashSet<>();
        for (Function function : gprofng.functions()) {
            if (function.name().matches(GENERATED) && holders.put(function.start(), function.name()) != null) {
                heirs.add(function.name());
            }
        }
        Expect.atLeast(100, heirs.size(), "classes at the address of an earlier one");

        // The classes run one after another, so a sample under a former holder's name is a step back.
        List<String> credited = gprofng.samples().stream().map(Gprofng.Sample::function)
                .filter(name -> name.matches(GENERATED)).toList();
        List<String> stepsBack = new ArrayList<>();
        for (int i = 1; i < credited.size(); i++) {
            if (credited.get(i).compareTo(credited.get(i - 1)) < 0) {
                stepsBack.add(credited.get(i) + " after " + credited.get(i - 1));
            }
        }
        long sampledHeirs = credited.stream().distinct().filter(heirs::contains).count();
        System.out.printf("-- churn: %d classes at a reused address, %d sampled; %d of %d samples out of order%n",
                heirs.size(), sampledHeirs, stepsBack.size(), credited.size());
        Expect.atLeast(20, sampledHeirs, "classes with samples at a reused address");
        // gprofng goes by when it was told, and HotSpot's events can lag on a busy machine.
        assertTrue(stepsBack.size() <= credited.size() / 50, stepsBack::toString);
        Expect.none(gprofng.overlaps(), "overlaps");
    }

    @Test
    void itWakesADormantAgentWhichCompletesHotSpotsStubsAndRepeatsNone() {
        Gprofng gprofng = new Gprofng();
        Run run = gprofng.collecting(Workloads.calls().options("when=profiling")).run();
        List<Function> known = gprofng.functions();
        Region method = run.dump().last(Workloads.CALLS_RUN);
        assertTrue(known.contains(new Function(method.start(), method.size(), method.name())));
        Expect.only(gprofng.named("Interpreter"));
        Expect.only(gprofng.named("native signature handlers"));
        Expect.none(run.dump().stubs().stream()
                .filter(stub -> !stub.name().matches(SCRATCH_BUFFER))
                .filter(stub -> known.stream()
                        .filter(function -> function.start() <= stub.start())
                        .filter(function -> stub.start() < function.start() + function.size())
                        .count() != 1)
                .toList(), "stubs that gprofng does not know exactly once");
    }

    @Test
    void anAttachReportsWhatIsCompiledAndStopWithdrawsIt() {
        Gprofng gprofng = new Gprofng();
        try (Jvm jvm = gprofng.collecting(Attach.expectedBy(Workloads.turnover().unattached())).start()) {
            jvm.tell("keep 900001");
            Attach.agent(jvm);
            Expect.only(gprofng.named(Workloads.generated(900001)));
            jvm.tell("keep 900002");
            Await.until(() -> !gprofng.named(Workloads.generated(900002)).isEmpty(), () -> "a load after the attach");
            jvm.tell("churn 150");

            // Code comes and goes unseen, so the next attach finds other methods where these were.
            Attach.agent(jvm, "stop", "output=gprofng");
            jvm.tell("churn 400");
            jvm.tell("keep 900003");
            jvm.awaitLoad(Workloads.generated(900003));
            Expect.none(gprofng.named(Workloads.generated(900003)), "loads after stop");

            Attach.agent(jvm, "output=gprofng");
            Expect.only(gprofng.named(Workloads.generated(900003)));
            assertEquals("", jvm.finish().stderr());
        }
        Expect.only(gprofng.named("Interpreter"));
        Expect.none(gprofng.overlaps(), "overlaps");
    }

    @Test
    void anyLegalNameLeavesTheExperimentReadable() {
        Gprofng gprofng = new Gprofng();
        List<String> names = List.of("a b%s%n\"'&\\", "\u540d", "m".repeat(65_535), "\u540d".repeat(21_845), "plain");
        Path folder = Scratch.folder("classes");
        Io.call(() -> Files.write(folder.resolve("odd"), ClassFile.of("odd/Names", "F".repeat(65_535), true, names)));
        gprofng.collecting(Launch.of("probe.Definer", folder).options("output=gprofng")
                .flags("-Xbatch", "-XX:TieredStopAtLevel=1", "-Djdk.reflect.useNativeAccessorOnly=true")
                .flags("-Dsun.reflect.inflationThreshold=" + Integer.MAX_VALUE)).run();
        for (String name : List.of("plain", names.get(0), names.get(1), names.get(2))) {
            String symbol = "Lodd/Names;" + name + "(J)J";
            Expect.contains(gprofng.display("-disasm", symbol, 1), "<Function: " + symbol + ">");
        }
        assertEquals(names.size(), gprofng.functions().stream().filter(f -> f.name().startsWith("Lodd/")).count());
    }

    @Test
    void itStaysOutOfGprofngsJavaMode() {
        Gprofng gprofng = new Gprofng();
        String javaMode = "-agentpath:" + Native.withJni("gprofng_java_mode.c");
        Run run = gprofng.collecting(Workloads.calls().env("JAVA_TOOL_OPTIONS", javaMode)).run();
        run.dump().last(Workloads.CALLS_RUN);
        Expect.none(run.messages("warning"), "warnings");
        Expect.only(gprofng.named("Interpreter"));
        Expect.none(gprofng.named(Workloads.CALLS_RUN), "methods sent");

        Launch named = Workloads.puppet().options("output=gprofng").env("JAVA_TOOL_OPTIONS", javaMode);
        checkRefused(new Gprofng().collecting(named).attempt(), "own Java mode");
    }

    @Test
    @OnOneJdk
    void askingForItByNameElsewhereSaysHowToLaunchIt() {
        checkRefused(Workloads.puppet().options("output=oprofile+gprofng").attempt(), "not recording this JVM");
    }

    private static void checkRefused(Run run, String cause) {
        assertNotEquals(0, run.result().exit());
        Expect.contains(Expect.only(run.messages("error")), "no gprofng output", cause, "gprofng collect app -j off");
        assertFalse(run.leftADump());
    }

    /** The sum over all matches: a method that was compiled twice is listed twice. */
    private static double percent(List<Row> rows, String name) {
        return rows.stream().filter(row -> row.name().contains(name)).mapToDouble(Row::percent).sum();
    }

    private static void show(String view, List<Row> rows) {
        System.out.println("-- gprofng display text " + view + " (JDK " + Jdk.FEATURE + ")");
        rows.stream().limit(4).forEach(row -> System.out.printf("%6.2f%%  %s%n", row.percent(), row.name()));
    }
}
