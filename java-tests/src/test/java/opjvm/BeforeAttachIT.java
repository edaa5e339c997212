package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import opjvm.dump.Samples;
import opjvm.dump.Samples.Frame;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What {@code record --pid} makes of code and frames that are older than the attach. */
class BeforeAttachIT {
    private static final String SOURCE = Io.text(Workloads.source("probe/Lingering.java"));
    private static final int CALL = line("first's call");
    private static final int LEAST = 30;

    private final Recorder recorder = Recorder.withKernel();

    @Test
    void aMethodThatRunsOnAfterRedefinitionsKeepsItsNameAndItsOwnLines() throws IOException {
        try (Jvm jvm = lingering().unattached().flags(RedefinitionIT.javaAgent()).start()) {
            jvm.process().expect("ready");
            jvm.tell("first oldest");
            jvm.tell("redefine " + variant(100, "sink + 1"));
            jvm.tell("first older");
            // The bytecodes are the same, so HotSpot does not count the method as obsolete.
            jvm.tell("redefine " + variant(200, "sink + 1"));
            record(jvm, () -> {}, "oldest", "older");
        }
        assertEquals(Set.of("probe.Lingering.first:" + CALL), callers("oldest"));
        assertEquals(Set.of("probe.Lingering.first:" + (CALL + 100)), callers("older"));
        // Its first version is from the JDK's class archive.
        assertTrue(stacks("oldest").stream().filter(stack -> stack.get(0).function().equals("java.lang.Thread.run")).count() >= LEAST);
    }

    @Test
    void olderCodeHasLinesOnlyAtItsCallsAndLaterCodeHasAll() {
        try (Jvm jvm = lingering().unattached().start()) {
            jvm.process().expect("ready");
            jvm.tell("first early");
            record(jvm, () -> jvm.tell("second late"), "early", "late");
        }
        assertMostlyOnLine("early", "spin", 0);
        assertEquals(Set.of("probe.Lingering.first:" + CALL), callers("early"));
        assertMostlyOnLine("late", "whirl", line("second's work"));
        for (String report : List.of("report", "annotate")) {
            assertEquals(List.of(true, false), List.of(givesCure(report, "early"), givesCure(report, "late")), report);
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @OnOneJdk
    void theAgentAtLaunchOrTheFlagGivesOlderCodeAllItsLines(boolean hasAgent) {
        Launch launch = hasAgent ? lingering() : lingering().unattached().flags("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints");
        try (Jvm jvm = launch.start()) {
            jvm.process().expect("ready");
            jvm.tell("first early");
            record(jvm, () -> {}, "early");
        }
        assertMostlyOnLine("early", "spin", line("first's work"));
        assertFalse(givesCure("report", "early"));
    }

    private static Launch lingering() {
        return Launch.of("probe.Lingering").flags("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,probe.Lingering::*");
    }

    /** Each of the threads must get enough samples. */
    private void record(Jvm jvm, Runnable afterAttach, String... threads) {
        try (Child record = recorder.record("--pid", jvm.pid()).start()) {
            Recorder.awaitStart(recorder.recording());
            afterAttach.run();
            RecordPidIT.awaitCpuTime(jvm.pid());
            record.signal("INT").finish().succeeded();
        }
        List.of(threads).forEach(thread -> Expect.atLeast(LEAST, stacks(thread).size(), "samples of " + thread));
    }

    private List<List<Frame>> stacks(String thread) {
        return Samples.parse(Io.bytes(recorder.recording().resolve("samples.bin"))).stream().filter(it -> it.thread().equals(thread))
                .map(it -> it.frames().stream().filter(Frame::isJava).toList()).filter(stack -> !stack.isEmpty()).toList();
    }

    private List<Frame> innermost(String thread, String method) {
        return stacks(thread).stream().map(stack -> stack.get(stack.size() - 1))
                .filter(frame -> frame.function().equals("probe.Lingering." + method)).toList();
    }

    /** Those of {@code spin}, with their lines. */
    private Set<String> callers(String thread) {
        return stacks(thread).stream().filter(stack -> stack.size() > 1 && stack.get(stack.size() - 1).function().endsWith(".spin"))
                .map(stack -> stack.get(stack.size() - 2).toString()).collect(Collectors.toSet());
    }

    private void assertMostlyOnLine(String thread, String method, int line) {
        List<Frame> frames = innermost(thread, method);
        assertTrue(frames.stream().filter(frame -> frame.line() == line).count() > stacks(thread).size() / 2, frames::toString);
    }

    private boolean givesCure(String report, String thread) {
        return Command.opjvm(report, recorder.recording(), "--thread", thread).run().succeeded().stdout().contains("-XX:+DebugNonSafepoints");
    }

    private static int line(String comment) {
        return (int) SOURCE.substring(0, SOURCE.indexOf(comment)).lines().count();
    }

    private static Path variant(int movedBy, String argument) throws IOException {
        String text = "\n".repeat(movedBy) + SOURCE.replace("spin(sink)", "spin(" + argument + ")");
        Path source = Files.writeString(Scratch.folder("source").resolve("Lingering.java"), text);
        Path[] all = {source, Workloads.source("probe/Orders.java"), Workloads.source("probe/Redefiner.java"), Workloads.source("probe/Invoke.java")};
        return Workloads.compile("-g", all).resolve("probe/Lingering.class");
    }
}
