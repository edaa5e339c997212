package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.jar.JarOutputStream;
import java.util.jar.Manifest;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import opjvm.dump.Line;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Observe;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Witness;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** RedefineClasses keeps each jmethodID, and changes what it stands for. Calls.run has Relay.forward inlined. */
class RedefinitionIT {
    private static final String C1 = "-XX:TieredStopAtLevel=1";
    /** Only the lines and the file's name change. HotSpot treats such a method as the same one. */
    static final Path MOVED_RELAY = variant("Relay", "Moved.java", 100, "leafB(x)");
    static final Path CHANGED_RELAY = variant("Relay", "Changed.java", 200, "leafB(x + 1)");
    private static final Path MOVED_CALLS = variant("Calls", "Calls.java", 300, "leafB(x)");

    @EachWriter
    void newCodeHasTheNewLinesUnderC1(Writer writer) {
        check(compiledBy(C1).writer(writer), jvm -> {});
    }

    @Test
    void newCodeHasTheNewLinesUnderC2() {
        check(compiledBy("-XX:-TieredCompilation").writer(Writer.BUILT_IN), jvm -> {});
    }

    /** An attach cannot know whether a redefinition is under way, so the agent asks about each class. */
    @Test
    void newCodeHasTheNewLinesAfterAnAttach() {
        check(Attach.expectedBy(compiledBy(C1)).unattached(), jvm -> Attach.agent(jvm, Writer.BUILT_IN.option()));
    }

    @Test
    void newCodeHasTheNewLinesWhereNoWrapperWouldSeeTheRedefinition() {
        check(afterASpy(), jvm -> {});
    }

    /** Preloaded, the spy is not among the libraries that the JVM has loaded. */
    @Test
    void newCodeHasTheNewLinesAfterAPreloadedSpy() {
        check(afterASpy().env("LD_PRELOAD", Witness.library()), jvm -> {});
    }

    /** The spy hands out copies of JVMTI's table of functions, so wrappers in ours would see no redefinition. */
    private static Launch afterASpy() {
        String agent = "-agentpath:" + Layout.agent() + "=" + Writer.BUILT_IN.option();
        return redefining(Launch.of("probe.Redefiner").unattached().flags(Witness.spying(), agent, C1));
    }

    @Test
    void onlyTheFirstAgentTrustsItsCountOfRedefinitions() {
        String counted = "redefinitions are counted";
        Expect.contains(Launch.of("probe.Hello").options("debug").flags(javaAgent()).run().stderr(), counted);
        String wrapper = "-agentpath:" + Witness.library() + "=wrap";
        for (Launch first : List.of(Launch.of("probe.Hello").flags(javaAgent()),
                Launch.of("probe.Hello").flags(wrapper).env("LD_PRELOAD", Witness.library()))) {
            Run second = first.unattached().flags("-agentpath:" + Layout.agent() + "=debug").run();
            Expect.contains(second.stderr(), "is active");
            assertFalse(second.stderr().contains(counted), second::stderr);
        }
    }

    private static Launch compiledBy(String compiler) {
        return redefining("probe.Redefiner").flags(compiler);
    }

    private static void check(Launch launch, Consumer<Jvm> prelude) {
        try (Jvm jvm = launch.start()) {
            jvm.process().expect("ready");
            prelude.accept(jvm);
            compileAndCheck(jvm, 0, "demo/Relay.java:5");
            jvm.tell("redefine demo.Relay " + MOVED_RELAY);
            compileAndCheck(jvm, 0, "demo/Moved.java:105");
            jvm.tell("redefine demo.Relay " + CHANGED_RELAY);
            compileAndCheck(jvm, 0, "demo/Changed.java:205");
            jvm.tell("redefine demo.Calls " + MOVED_CALLS);
            compileAndCheck(jvm, 300, "demo/Changed.java:205");
            Run run = jvm.finish();
            assertEquals("", run.result().succeeded().stderr());
            assertEquals(1, run.dump().closes());
        }
    }

    /** The flag that gives probe.Redefiner its Instrumentation. */
    static String javaAgent() {
        Path jar = Scratch.folder("javaagent").resolve("redefiner.jar");
        Manifest manifest = new Manifest();
        Map.of("Manifest-Version", "1.0", "Premain-Class", "probe.Redefiner", "Can-Redefine-Classes", "true",
                "Can-Retransform-Classes", "true").forEach(manifest.getMainAttributes()::putValue);
        Io.call(() -> {
            new JarOutputStream(Files.newOutputStream(jar), manifest).close();
            return null;
        });
        return "-javaagent:" + jar;
    }

    static Launch redefining(String mainClass) {
        return redefining(Launch.of(mainClass));
    }

    private static Launch redefining(Launch launch) {
        return launch.flags(javaAgent(), "-Xbatch", "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=dontinline,demo.Calls::*", "-XX:CompileCommand=inline,demo.Relay::forward");
    }

    private static void compileAndCheck(Jvm jvm, int callsMovedBy, String inlined) {
        int earlier = compilations(jvm).size();
        jvm.tell("run");
        Await.until(() -> compilations(jvm).size() > earlier, () -> "Calls.run to be compiled again");
        Set<String> places = compilations(jvm).get(earlier).lines().stream().map(Line::place)
                .collect(Collectors.toCollection(HashSet::new));
        List<String> own = IntStream.rangeClosed(13, 17)
                .mapToObj(n -> "demo/Calls.java:" + (n + callsMovedBy)).toList();
        assertTrue(places.containsAll(List.of(own.get(1), inlined, own.get(3))), places::toString);
        own.forEach(places::remove);
        assertEquals(Set.of(inlined), places);
    }

    /** Those whose lines have been written too. */
    private static List<Region> compilations(Jvm jvm) {
        return Observe.dump(jvm).named(Workloads.CALLS_RUN).stream().filter(run -> !run.lines().isEmpty()).toList();
    }

    private static Path variant(String type, String fileName, int movedBy, String call) {
        String text = "\n".repeat(movedBy)
                + Io.text(Workloads.source("demo/" + type + ".java")).replace("leafB(x)", call);
        Path source = Io.call(() -> Files.writeString(Scratch.folder("source").resolve(fileName), text));
        Path other = Workloads.source(type.equals("Calls") ? "demo/Relay.java" : "demo/Calls.java");
        return Workloads.compile("-g", source, other).resolve("demo/" + type + ".class");
    }
}
