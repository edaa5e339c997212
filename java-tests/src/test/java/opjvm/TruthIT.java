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
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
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
 * Holds a recording with default options against the program's own measurements. Those are of CPU time or bytes, so a busy
 * machine does not change them. A program prints "truth METHOD AMOUNT" in the unit of the event's weights, and for CPU time
 * "truth total AMOUNT".
 */
@OnG1
class TruthIT {
    private static final int CPU_MILLIS = 5000 * Pace.SLOWDOWN;
    /** Where the methods take turns at random. In half this time, chance and the JVM's start fail one run in 300. */
    private static final int LONG_CPU_MILLIS = 2 * CPU_MILLIS;
    private static final int MEMORY_MILLIS = 3000 * Pace.SLOWDOWN;
    /** Before JDK 25 HotSpot miscounts the bytes around large objects. */
    private static final double MAX_HEAP_PERCENT = Jdk.FEATURE >= 25 ? 10 : 25;
    private static final double MAX_MALLOC_PERCENT = 10;
    private static final double MIN_WHOLE_PERCENT = 99;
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

    private interface Check {
        /** Returns the checks, and appends what it has compared. */
        List<Executable> of(Map<String, Double> truth, JsonObject profile, StringBuilder figures);
    }

    /** {@code options} are those that choose the event, and no others. */
    private record Row(String name, boolean applies, List<String> options, List<Collector> collectors, Check check, Supplier<Launch> program) {
        /** The setting decides who samples CPU time. To memory it makes no difference, which one JDK is enough to show. */
        Stream<Setting> settings() {
            return options.isEmpty() || OnOneJdk.Condition.isMet() ? Stream.of(Setting.values()) : Stream.of(Setting.USER);
        }

        @Override
        public String toString() {
            return name;
        }
    }

    private static final List<Row> TABLE = List.of(
            cpu("system", CPU_MILLIS),
            cpu("deep", CPU_MILLIS),
            cpu("tasks", LONG_CPU_MILLIS),
            cpu("native", CPU_MILLIS),
            new Row("virtual", Jdk.FEATURE >= 21, List.of(), List.of(Collector.values()), TruthIT::shares,
                    () -> Workloads.newer("truth.Resumed", Workloads.truthLibrary(), LONG_CPU_MILLIS).flags("-Xmx64m")),
            new Row("alloc", Jdk.FEATURE >= 11, List.of("-e", "alloc"), List.of(Collector.G1), bytesWithin(MAX_HEAP_PERCENT),
                    () -> Launch.of("truth.Garbage", Workloads.truthLibrary(), MEMORY_MILLIS)),
            new Row("alloc-brief", Jdk.FEATURE >= 11, List.of("-e", "alloc"), List.of(Collector.G1), bytesWithin(MAX_HEAP_PERCENT),
                    () -> Launch.of("truth.Brief")),
            new Row("alloc-virtual", Jdk.FEATURE >= 21, List.of("-e", "alloc"), List.of(Collector.values()), bytesWithin(MAX_HEAP_PERCENT),
                    () -> Workloads.newer("truth.Requests", Workloads.truthLibrary(), CPU_MILLIS)
                            .flags("-Djdk.virtualThreadScheduler.parallelism=1")),
            new Row("malloc", true, List.of("-e", "malloc"), List.of(Collector.G1), bytesWithin(MAX_MALLOC_PERCENT),
                    () -> Launch.of("truth.Blocks", Workloads.truthLibrary(), MEMORY_MILLIS)));

    private static Row cpu(String name, int millis) {
        return new Row(name, OnPerfJdks.Condition.isMet() && Jdk.FEATURE >= 17, List.of(), List.of(Collector.G1), TruthIT::shares,
                () -> Launch.of("truth.Cpu", Workloads.truthLibrary(), millis, name));
    }

    static List<Arguments> runs() {
        return TABLE.stream().filter(Row::applies).flatMap(row -> row.collectors.stream()
                .flatMap(collector -> row.settings().map(setting -> Arguments.of(row, collector, setting)))).toList();
    }

    @ParameterizedTest(name = "{0} {1} {2}")
    @MethodSource("runs")
    @Execution(ExecutionMode.CONCURRENT)
    void eachMethodHasItsMeasuredShare(Row row, Collector collector, Setting setting) {
        Path recording = Scratch.folder("truth").resolve("recording");
        Launch launch = row.program.get().unattached().flags(collector.flags(setting));
        if (Jdk.FEATURE >= 17) {
            launch.flags("--enable-native-access=ALL-UNNAMED");
        }
        Map<String, Double> truth = new TreeMap<>();
        record(setting, row.options, recording, launch).succeeded().stdout().lines().filter(line -> line.startsWith("truth "))
                .map(line -> line.split(" ")).forEach(words -> truth.put(words[1], Double.valueOf(words[2])));
        Expect.atLeast(2, truth.keySet().stream().filter(name -> !name.equals("total")).count(), "measured methods");

        JsonObject profile = Recorder.json(recording);
        String run = "JDK " + Jdk.FEATURE + ", " + row + " " + collector + " " + setting;
        StringBuilder figures = new StringBuilder(run + ", by " + profile.get("profiler").getAsString() + ":");
        List<Executable> checks = row.check.of(truth, profile, figures);
        System.out.printf("%s %s samples, %s incomplete%n", figures, profile.get("samples"), profile.get("incomplete_samples"));
        assertAll(run + ", in " + recording, checks);
    }

    private static Check bytesWithin(double maxPercent) {
        return (truth, profile, figures) -> {
            List<Executable> checks = new ArrayList<>();
            truth.forEach((method, bytes) -> {
                double percent = 100 * weightUnder(method, profile) / bytes;
                figures.append(String.format(" %s %.1f%%,", method.replaceFirst(".*\\.", ""), percent));
                checks.add(() -> assertEquals(100, percent, maxPercent, "the bytes of " + method + ", in percent of the real ones"));
            });
            double whole = 100 - 100 * profile.get("incomplete_samples").getAsDouble() / profile.get("samples").getAsDouble();
            checks.add(() -> assertTrue(whole > MIN_WHOLE_PERCENT, "whole stacks: " + whole + "%"));
            return checks;
        };
    }

    private static List<Executable> shares(Map<String, Double> truth, JsonObject profile, StringBuilder figures) {
        double total = truth.remove("total");
        double weight = profile.get("weight").getAsDouble();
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
        figures.append(String.format(" total %.1f%% of the real one, %.1f%% not sampled,", 100 * weight / total, notSampled));
        return checks;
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
