package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import opjvm.dump.CodeLog;
import opjvm.dump.Samples.Frame;
import opjvm.dump.Samples.Sample;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.OnG1;
import opjvm.harness.Profiling;
import opjvm.harness.Profiling.Profile;
import opjvm.harness.Recorder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Stacks are right, and not only long: the program itself says where it was. */
@OnG1
class TrueFramesIT {
    /** The JVM shows its hidden frames too, so that none has to be left out of the comparison. */
    @ParameterizedTest
    @CsvSource({"FROM_LAUNCH, -XX:+TieredCompilation", "BY_PID, -XX:+TieredCompilation", "FROM_LAUNCH, -XX:TieredStopAtLevel=1",
        "BY_PID, -Xint", "TIMER_FROM_LAUNCH, -XX:+TieredCompilation", "TIMER_BY_PID, -XX:+TieredCompilation"})
    void heldThreadsHaveTheFramesAndLinesOfGetStackTrace(Profiling profiling, String compiler) {
        Profile profile = profiling.record(700, millis -> Launch.of("probe.Held", millis).unattached()
                .flags(compiler, "-XX:+UnlockDiagnosticVMOptions", "-XX:+ShowHiddenFrames").words(), "ready");
        List<List<String>> traces = profile.stdout().lines().takeWhile(line -> !line.equals("ready"))
                .map(line -> List.of(line.split(" "))).toList();
        assertEquals(6, traces.size(), profile::stdout);
        for (List<String> trace : traces) {
            // The innermost frame runs, so its line changes.
            List<String> expected = trace.subList(1, trace.size() - 1).stream().map(TrueFramesIT::asInAProfile).toList();
            List<Sample> samples = profile.where(sample -> sample.thread().equals(trace.get(0))
                    && sample.functions().contains("probe.Held.spin"));
            Expect.atLeast(10, samples.size(), "samples of " + trace.get(0));
            Expect.atLeast(samples.size() * 9L / 10, samples.stream().filter(Sample::isWhole).count(), "whole stacks");
            for (Sample sample : samples.stream().filter(Sample::isWhole).toList()) {
                assertEquals(expected, sample.frames().stream().filter(Frame::isJava)
                        .takeWhile(frame -> !frame.function().equals("probe.Held.spin")).map(Frame::toString).toList());
            }
        }
    }

    /** Without the numbers of generated classes, and without what stands for no line: below 0, or on JDK 8 a million and more. */
    private static String asInAProfile(String frame) {
        return frame.replaceFirst("/\\w+", "").replaceFirst("(\\$\\$Lambda|MethodAccessor)\\$?\\d+", "$1").replaceFirst(":(-\\d|\\d{7})$", "");
    }

    private record Generation(String type, String file, long until) {}

    @ParameterizedTest
    @CsvSource({"FROM_LAUNCH, unload, -Xint", "BY_PID, unload, -Xmixed", "FROM_LAUNCH, unload, -Xmixed",
        "FROM_LAUNCH, redefine, -Xint", "BY_PID, redefine, -Xint", "FROM_LAUNCH, retransform, -Xint", "BY_PID, retransform, -Xint",
        "TIMER_FROM_LAUNCH, unload, -Xmixed", "TIMER_BY_PID, redefine, -Xint"})
    void noSampleHasADeadMethodsName(Profiling profiling, String change, String mode) {
        Profile profile = profiling.record(1000, millis ->
                Launch.of("probe.Generations", change, millis).unattached().flags(mode, RedefinitionIT.javaAgent()).words());
        assertGenerationsAreTrue(profile);
        profiling.assertShare(change + " " + mode, 98, profile.where(it -> it.functions().contains("probe.Generations.run")), Sample::isWhole);
        List<Long> addresses = methodAddresses(profile).toList();
        Expect.atLeast(1, addresses.size() - addresses.stream().distinct().count(), "addresses that were used again");
    }

    static void assertGenerationsAreTrue(Profile profile) {
        TreeMap<Long, Generation> generations = new TreeMap<>();
        profile.stdout().lines().filter(line -> line.matches("demo\\.Gen\\d+ \\S+ \\d+ \\d+")).map(line -> line.split(" ")).forEach(
                words -> generations.put(Long.valueOf(words[2]), new Generation(words[0], words[1], Long.parseLong(words[3]))));
        long named = 0;
        for (Sample sample : profile.where(sample -> sample.time() < generations.lastEntry().getValue().until)) {
            for (Frame frame : sample.frames().stream().filter(it -> it.function().startsWith("demo.Gen")).toList()) {
                Map.Entry<Long, Generation> then = generations.floorEntry(sample.time());
                assertTrue(sample.time() < then.getValue().until && frame.function().startsWith(then.getValue().type + ".")
                        && frame.file().equals(then.getValue().file), () -> frame.file() + " in " + sample + " during " + then);
                named++;
            }
        }
        Expect.atLeast(20, named, "frames of generated classes");
    }

    private static Stream<Long> methodAddresses(Profile profile) {
        String log = Expect.only(Recorder.names(profile.recording()).stream().filter(name -> name.startsWith("code-")).toList());
        return CodeLog.parse(Io.bytes(profile.recording().resolve(log))).classes().stream()
                .filter(type -> type.name().startsWith("demo/Gen")).flatMap(type -> type.addresses().stream());
    }
}
