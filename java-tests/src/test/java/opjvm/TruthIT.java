package opjvm;

import static org.junit.jupiter.api.Assertions.assertAll;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Supplier;
import java.util.stream.Stream;
import opjvm.harness.Applies;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.OnPerfJdks;
import opjvm.harness.Pace;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.function.Executable;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Holds a recording with default options against the program's own measurements. Those are of CPU time, so a busy machine
 * does not change them. A program prints "truth METHOD AMOUNT" and "truth total AMOUNT", in the unit of the event's weights.
 */
@OnG1
class TruthIT {
    private static final int CPU_MILLIS = 5000 * Pace.SLOWDOWN;
    private static final double MAX_POINTS = 5;
    private static final double MAX_TOTAL_PERCENT = 10;
    private static final int USER_ID = 54321;

    private enum Setting { ROOT, USER, NO_PERF_EVENTS }

    private enum Collector {
        G1,
        /** On JDK 21 it has one generation in one setting, and two in the others. */
        ZGC;

        String[] flags(Setting setting) {
            String generations = Jdk.FEATURE != 21 ? "" : setting == Setting.USER ? " -XX:-ZGenerational" : " -XX:+ZGenerational";
            return this == G1 ? new String[0] : ("-XX:-UseG1GC -XX:+UseZGC" + generations).split(" ");
        }
    }

    /** {@code options} are those that choose the event, and no others. */
    private record Row(String name, boolean applies, List<String> options, List<Collector> collectors, Supplier<Launch> program) {
        @Override
        public String toString() {
            return name;
        }
    }

    private static final List<Row> TABLE = List.of(
            cpu("system"),
            cpu("deep"),
            cpu("tasks"),
            cpu("native"),
            new Row("virtual", Jdk.FEATURE >= 21, List.of(), List.of(Collector.values()),
                    () -> Workloads.newer("truth.Resumed", Workloads.truthLibrary(), CPU_MILLIS).flags("-Xmx64m")));

    private static Row cpu(String name) {
        return new Row(name, OnPerfJdks.Condition.isMet() && Jdk.FEATURE >= 17, List.of(), List.of(Collector.G1),
                () -> Launch.of("truth.Cpu", Workloads.truthLibrary(), CPU_MILLIS, name));
    }

    static List<Arguments> runs() {
        List<Arguments> runs = TABLE.stream().filter(Row::applies).flatMap(row -> row.collectors.stream()
                .flatMap(collector -> Stream.of(Setting.values()).map(setting -> Arguments.of(row, collector, setting)))).toList();
        // Maven fails where it finds no test, and Runner where one is left out. So one is left out only if there is no other.
        return runs.isEmpty() ? List.of(Arguments.of(TABLE.get(0), Collector.G1, Setting.ROOT)) : runs;
    }

    @ParameterizedTest(name = "{0} {1} {2}")
    @MethodSource("runs")
    @Execution(ExecutionMode.CONCURRENT)
    void eachMethodHasItsMeasuredShare(Row row, Collector collector, Setting setting) {
        Applies.onlyIf(row.applies, "no row is for this JDK");
        Path recording = Scratch.folder("truth").resolve("recording");
        Launch launch = row.program.get().unattached().flags(collector.flags(setting)).flags("--enable-native-access=ALL-UNNAMED");
        Map<String, Double> truth = new TreeMap<>();
        record(setting, row.options, recording, launch).succeeded().stdout().lines().filter(line -> line.startsWith("truth "))
                .map(line -> line.split(" ")).forEach(words -> truth.put(words[1], Double.valueOf(words[2])));
        Expect.atLeast(3, truth.size(), "measurements, of two methods and the total");
        double total = truth.remove("total");

        JsonObject profile = Recorder.json(recording);
        double weight = profile.get("weight").getAsDouble();
        String run = "JDK " + Jdk.FEATURE + ", " + row + " " + collector + " " + setting;
        StringBuilder figures = new StringBuilder(run + ", by " + profile.get("profiler").getAsString() + ":");
        List<Executable> checks = new ArrayList<>();
        truth.forEach((method, amount) -> {
            double measured = 100 * amount / total;
            double shown = 100 * weightUnder(method, profile) / weight;
            figures.append(String.format(" %s %.1f%% for %.1f%%,", method.replaceFirst(".*\\.", ""), shown, measured));
            checks.add(() -> assertEquals(measured, shown, MAX_POINTS, "the percentage of " + method));
        });
        checks.add(() -> assertEquals(100, 100 * weight / total, MAX_TOTAL_PERCENT, "the total, in percent of the real one"));
        // This part is worked out from the real total, so it may stand only for what the program has not measured.
        double notSampled = 100 * weightUnder("[not sampled]", profile) / total;
        double unmeasured = 100 - 100 * truth.values().stream().mapToDouble(amount -> amount).sum() / total;
        checks.add(() -> assertTrue(notSampled <= Math.max(unmeasured, MAX_POINTS), "not sampled: " + notSampled + "%"));
        System.out.printf("%s total %.1f%% of the real one, %.1f%% not sampled, %s samples, %s incomplete%n", figures, 100 * weight / total, notSampled,
                profile.get("samples"), profile.get("incomplete_samples"));
        assertAll(run + ", in " + recording, checks);
    }

    private static Result record(Setting setting, List<String> options, Path recording, Launch launch) {
        Path home = recording.getParent();
        List<Object> words = new ArrayList<>(List.of("env", "HOME=" + home, "XDG_CACHE_HOME=" + home));
        if (setting == Setting.NO_PERF_EVENTS) {
            words.add(Native.program("noperf.c"));
        }
        words.addAll(List.of(Layout.opjvm(), "record", "-o", recording));
        words.addAll(options);
        if (Pace.SLOWDOWN > 1) {
            // An emulated tool cannot follow as many stacks, and would lose samples.
            words.addAll(List.of("--frequency", 500 / Pace.SLOWDOWN));
        }
        words.add("--");
        words.addAll(launch.words());
        assumeTrue(setting != Setting.ROOT || System.getProperty("user.name").equals("root"), "the tests do not run as root");
        if (setting != Setting.USER) {
            return Command.of(words).run();
        }
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            Io.call(() -> Files.setAttribute(home, "unix:uid", USER_ID));
            return tmp.withJdkOpen().command("setpriv", "--reuid", USER_ID, "--regid", USER_ID, "--clear-groups", words).run();
        }
    }

    /** A stack that has lost this caller adds nothing. */
    static double weightUnder(String method, JsonObject profile) {
        return profile.getAsJsonArray("methods").asList().stream().map(JsonElement::getAsJsonObject)
                .filter(row -> row.get("name").getAsString().equals(method))
                .mapToDouble(row -> row.get("total_weight").getAsDouble()).sum();
    }
}
