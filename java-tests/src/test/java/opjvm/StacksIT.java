package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import opjvm.dump.Samples;
import opjvm.dump.Samples.Frame;
import opjvm.dump.Samples.Sample;
import opjvm.harness.EachSamplerAndStart;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.Pace;
import opjvm.harness.Profiling;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Code that is hard to leave still has whole stacks, and every Java frame in them has its name. */
@OnG1
class StacksIT {
    private static final long MILLIS = 500;
    private static final String COMMAND = "-XX:CompileCommand=quiet -XX:CompileCommand=";

    private static Stream<Arguments> cases() {
        String collector = Jdk.FEATURE == 8 ? "" : "-XX:-UseG1GC -XX:+UnlockExperimentalVMOptions -XX:+UseZGC ";
        // JDK 11's ZGC runs out of the smaller heap on a busy machine.
        String heap = Jdk.FEATURE == 11 ? "-Xmx256m" : "-Xmx96m";
        return Profiling.eachSamplerAndStart().flatMap(profiling -> Stream.of(
                Arguments.of("Hard.search", "", profiling),
                Arguments.of("Hard.exceptions", "", profiling),
                Arguments.of("Hard.codecs", "", profiling),
                Arguments.of("Hard.mathematics", "-Xint", profiling),
                Arguments.of("Hard.barriers", collector + heap, profiling),
                Arguments.of("Detours.adapters", COMMAND + "exclude,hard.Detours::wide", profiling),
                Arguments.of("Detours.handles", "", profiling),
                Arguments.of("Detours.dispatch", "-XX:TieredStopAtLevel=1", profiling),
                Arguments.of("Detours.unwinding", COMMAND + "dontinline,hard.Detours::rethrow", profiling),
                Arguments.of("Detours.intrinsics", "", profiling)));
    }

    @ParameterizedTest(name = "{0} {2}")
    @MethodSource("cases")
    void everySampleLiesUnderItsCase(String method, String flags, Profiling profiling) {
        profiling.assertShare(method, 98, samplesOf(method, flags, profiling), under("java.lang.Thread.run", "hard." + method));
    }

    /** At its first instructions a handler's return address is in no register and not on the stack. */
    @EachSamplerAndStart
    void aThreadThatIsStoppedKeepsItsCallersExceptAsTheHandlerBegins(Profiling profiling) {
        List<Sample> samples = samplesOf("Detours.safepoints", "", profiling);
        Predicate<Sample> isRight = under("java.lang.Thread.run", "hard.Detours.safepoints");
        Predicate<Sample> isCutInHandler = sample -> sample.frames().stream()
                .filter(frame -> frame.kind() != Samples.KERNEL).map(Frame::function).collect(Collectors.joining(";"))
                .matches("\\[incomplete];(SafepointBlob|polling_page_safepoint_handler_blob[^;]*)");
        // The timer's signal waits while the kernel delivers the poll's fault, and so comes just there.
        profiling.assertShare("Detours.safepoints", profiling.isTimer() ? 70 : 90, samples, isRight);
        profiling.assertShare("Detours.safepoints, past the handler", 98, samples.stream().filter(isCutInHandler.negate()).toList(), isRight);
    }

    @ParameterizedTest
    @EnumSource
    void aCallerThatStaysInterpretedHasItsTime(Profiling profiling) {
        List<Sample> samples = samplesOf("Hard.cold", "", profiling);
        profiling.assertShare("Hard.cold", 98, samples, under("java.lang.Thread.run", "hard.Hard.cold"));
        // An emulator can spend a third of the run on the first pings, while the code warms up.
        List<Sample> warm = Pace.SLOWDOWN == 1 ? samples : samples.stream().dropWhile(under("hard.Hard.heavyReport").negate()).toList();
        profiling.assertShare("Hard.heavyReport", 80, warm, under("hard.Hard.heavyReport"));
        Expect.atLeast(samples.size() / 50, samples.stream().filter(under("hard.Hard.pings")).count(), "samples in pings");
    }

    @ParameterizedTest
    @EnumSource
    void aDeoptimisedFrameKeepsItsPlaceAndItsLine(Profiling profiling) {
        List<Sample> samples = samplesOf("Detours.deoptimisation", COMMAND + "dontinline,hard.Detours::*", profiling);
        profiling.assertShare("Detours.deoptimisation", 98, samples, under("java.lang.Thread.run", "hard.Detours.deoptimisation"));
        List<Sample> burning = samples.stream().filter(sample -> sample.functions().contains("hard.Detours.burn")).toList();
        profiling.assertShare("Detours.burn", 98, burning, sample -> sample.frames().toString()
                .matches(".*Detours.deoptimisation:\\d+, hard.Detours.compiledCaller:46, hard.Detours.invalidate:.*"));
        Expect.atLeast(1, burning.stream().flatMap(sample -> sample.frames().stream())
                .filter(frame -> frame.function().endsWith("compiledCaller") && frame.kind() != Samples.INTERPRETER).count(),
                "compiled frames");
    }

    @EachSamplerAndStart
    void foreignCallsAreLeftInBothDirections(Profiling profiling) {
        Jdk.assumeAtLeast(22, "hard.Foreign");
        List<Sample> down = samplesOf("Foreign.downcalls", "--enable-native-access=ALL-UNNAMED", profiling);
        profiling.assertShare("Foreign.downcalls", 98, down, under("java.lang.Thread.run", "hard.Foreign.downcalls"));
        List<Sample> up = samplesOf("Foreign.upcalls", "--enable-native-access=ALL-UNNAMED", profiling);
        profiling.assertShare("Foreign.upcalls", 98, up, under("java.lang.Thread.run", "hard.Foreign.upcalls"));
        Expect.atLeast(1, up.stream().filter(under("hard.Foreign.upcalls", "hard.Foreign.compare")).count(), "upcalls");
    }

    @ParameterizedTest
    @EnumSource
    void aVirtualThreadsStackGoesOnToItsCarrier(Profiling profiling) {
        Jdk.assumeAtLeast(21, "hard.Virtual");
        List<Sample> samples = profiling.record(MILLIS, millis -> launch("Virtual", millis).words())
                .where(sample -> sample.functions().contains("hard.Virtual.compute"));
        String carrier = "java.util.concurrent.ForkJoinWorkerThread.run";
        profiling.assertShare("Virtual.compute", 98, samples, under(carrier, "jdk.internal.vm.Continuation.run", "hard.Virtual.step"));
        // Either the thread's own outermost frame is there, or one marker.
        for (Sample sample : samples.stream().filter(Sample::isWhole).toList()) {
            assertEquals(1, sample.functions().stream().filter(List.of("[frames in heap]", "java.lang.VirtualThread.run")::contains)
                    .count(), sample::toString);
        }
    }

    /** Neither library has unwind tables. The second's function has no way to a return either. */
    @EachSamplerAndStart
    void aGapInALibraryDoesNotCostTheJavaCallers(Profiling profiling) {
        for (boolean hasReturn : new boolean[] {true, false}) {
            Path plugin = pluginWithoutTables(hasReturn ? "plugin.c" : "jumping_plugin.c");
            List<Sample> samples = profiling.record(MILLIS, millis ->
                    Launch.of("jni.Plugins", Native.withJni("plugin_host.c"), millis, plugin).unattached().words())
                    .where(sample -> sample.functions().contains("gap"));
            String between = hasReturn ? "Java_jni_Plugins_call;plugin_run" : "[missing frames]";
            profiling.assertShare("a library without tables", 98, samples, sample -> reachesGapThrough(between, sample));
        }
    }

    /** Further up the stack is another call into native code, which leads to the root just as well. */
    @ParameterizedTest
    @ValueSource(strings = {"upcall", "virtual"})
    void aGapBelongsToTheNearestCallIntoNativeCode(String nesting) {
        if (nesting.equals("virtual")) {
            Jdk.assumeAtLeast(21, "a virtual thread");
        }
        Path plugin = pluginWithoutTables("jumping_plugin.c");
        List<Sample> samples = Profiling.FROM_LAUNCH.record(MILLIS, millis ->
                Launch.of("jni.Nested", nesting, Native.withJni("plugin_host.c"), millis, plugin).unattached().words())
                .where(sample -> sample.functions().contains("gap"));
        String outer = nesting.equals("upcall") ? "Java_jni_Nested_callBack" : "jdk.internal.vm.Continuation.run";
        Profiling.FROM_LAUNCH.assertShare("a gap, " + nesting, 98, samples,
                sample -> sample.functions().contains(outer) && reachesGapThrough("[missing frames]", sample));
    }

    @Test
    void aThreadThatReturnsFromASignalKeepsItsCallers() {
        Path plugin = Native.library("signal_plugin.c", "libsignal.so");
        List<Sample> samples = Profiling.FROM_LAUNCH.record(MILLIS, millis ->
                Launch.of("jni.Plugins", Native.withJni("plugin_host.c"), millis, plugin).unattached().words())
                .where(sample -> sample.thread().equals("main") && !sample.functions().contains("Threads::create_vm"));
        Profiling.FROM_LAUNCH.assertShare("signals", 98, samples, Sample::isWhole);
        Expect.atLeast(50, samples.stream().filter(sample -> sample.functions().contains("plugin_run")).count(), "in the plugin");
    }

    private static Path pluginWithoutTables(String source) {
        return Native.library(source, "libgap.so", "-DNAME=gap", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables");
    }

    private static boolean reachesGapThrough(String between, Sample sample) {
        return !sample.functions().contains("[incomplete]")
                && String.join(";", sample.functions()).contains("jni.Plugins.main;jni.Plugins.call;" + between + ";gap");
    }

    private static List<Sample> samplesOf(String method, String flags, Profiling profiling) {
        String[] parts = method.split("\\.");
        String[] words = flags.isEmpty() ? new String[0] : flags.split(" ");
        // Its thread is mostly stopped, so it needs longer for as many samples.
        long duration = method.equals("Detours.safepoints") ? 3 * MILLIS : MILLIS;
        List<Sample> all = profiling.record(duration, millis -> launch(parts[0], parts[1], millis).flags(words).words())
                .where(sample -> sample.thread().equals("case"));
        List<Sample> inJava = all.stream().filter(sample -> !isOutsideJava(sample)).toList();
        Expect.atLeast(all.size() * 95L / 100, inJava.size(), "samples that are not taken for the thread's start or end");
        return inJava;
    }

    /** The thread is starting or ending. */
    private static boolean isOutsideJava(Sample sample) {
        return sample.isWhole() && sample.frames().stream().noneMatch(Frame::isJava);
    }

    /** The stack is whole, and has these Java methods in this order. */
    private static Predicate<Sample> under(String... methods) {
        List<String> wanted = List.of(methods);
        return sample -> sample.isWhole() && wanted.equals(sample.frames().stream().filter(Frame::isJava).map(Frame::function)
                .filter(wanted::contains).distinct().toList());
    }

    private static Launch launch(String type, Object... args) {
        boolean isOld = type.equals("Hard") || type.equals("Detours");
        return (isOld ? Launch.of("hard." + type, args) : Workloads.newer("hard." + type, args)).unattached();
    }
}
