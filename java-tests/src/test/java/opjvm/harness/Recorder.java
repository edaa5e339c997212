package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Stream;

/** Runs {@code opjvm record} with a real sampler, in a working folder and a home of its own. */
public final class Recorder {
    private static boolean perfWorks;

    public final Path folder = Scratch.folder("record");
    public final Path home = Scratch.folder("home");
    public final Map<String, String> environment = new HashMap<>(Map.of("HOME", home.toString()));

    /** What goes before {@code opjvm}, and after {@code record}. */
    private List<?> prefix = List.of();
    private List<?> options = List.of();

    private Recorder() {
        environment.put("XDG_CACHE_HOME", Scratch.folder("cache").toString());
    }

    /** Skips the test where perf is missing or may not sample. */
    public static synchronized Recorder withPerf() {
        if (!perfWorks) {
            new Perf();
            perfWorks = true;
        }
        return new Recorder().choosing("perf");
    }

    /** It names no sampler, so the timer may take over. Skips the test where the kernel's may not sample. */
    public static Recorder withKernel() {
        Machine.assumeCanSample("cpu-clock");
        return new Recorder();
    }

    /** It names no sampler either, but has no perf events, as in a container. */
    public static Recorder withTimer() {
        Recorder recorder = new Recorder();
        recorder.prefix = List.of(Native.program("noperf.c"));
        return recorder;
    }

    /** {@code kernel}, {@code timer} or {@code perf}. */
    public static Recorder with(String sampler) {
        return sampler.equals("kernel") ? withKernel() : sampler.equals("timer") ? withTimer() : withPerf();
    }

    public Recorder choosing(String sampler) {
        options = List.of("--profiler", sampler);
        return this;
    }

    /** Skips the test where operf is missing or may not sample. */
    public static Recorder withOperf() {
        Command trial = Command.of(Programs.require("operf"), "--version");
        Recorder recorder = new Recorder();
        if (trial.run().exit() != 0) {
            recorder.environment.put("LD_PRELOAD", Native.library("softclock.c", "softclock.so").toString());
            assumeTrue(trial.env(recorder.environment).run().exit() == 0, "operf may not sample here");
        }
        return recorder.choosing("operf");
    }

    public static Recorder withoutProfilers() {
        Recorder recorder = new Recorder();
        recorder.environment.put("PATH", recorder.home.toString());
        return recorder;
    }

    /** The time in which this sampler takes as many samples as the others do in {@code millis}. */
    public int scaled(int millis) {
        return prefix.isEmpty() ? millis : 4 * millis;
    }

    public Command record(Object... args) {
        return under(List.of(), args);
    }

    /** The same behind a command such as {@code setsid}. */
    public Command under(List<?> wrapper, Object... args) {
        List<Object> words = Stream.of(args)
                .<Object>mapMulti((word, out) -> (word instanceof List<?> list ? list : List.of(word)).forEach(out))
                .toList();
        return Command.of(wrapper, prefix, Layout.opjvm(), "record", options, words).env(environment).in(folder);
    }

    /** Where the first recording goes without {@code -o}. */
    public Path recording() {
        return folder.resolve("opjvm-recording");
    }

    /** Waits until the recording into this folder has begun. */
    public static void awaitStart(Path recording) {
        Await.until(() -> Stream.of("perf.data", "profiler.log").anyMatch(name -> recording.resolve(name).toFile().length() > 0),
                () -> "the start of " + recording);
    }

    /** Waits until a recording in progress has so many samples whose stack has a match. Returns their number. */
    public static long awaitSamples(Path recording, String regex, long least) {
        awaitStart(recording);
        long[] found = {0};
        Await.until(() -> {
            LockSupport.parkNanos(100_000_000);
            found[0] = samples(Command.opjvm("report", recording, "--format", "folded").run().stdout().lines().toList(), regex);
            return found[0] >= least;
        }, () -> least + " samples in " + regex + ", not " + found[0]);
        return found[0];
    }

    /** The lines of the folded report. It is made with no profiler on PATH. */
    public static List<String> folded(Path recording, String... filters) {
        return Command.of(Layout.opjvm(), "report", recording, "--format", "folded", List.of(filters)).env(Map.of("PATH", "/nonexistent"))
                .run().succeeded().stdout().lines().toList();
    }

    public static JsonObject json(Path recording, String... filters) {
        return JsonParser.parseString(Command.of(Layout.opjvm(), "report", recording, "--format", "json", List.of(filters)).run().succeeded().stdout())
                .getAsJsonObject();
    }

    /** The number of samples whose stack has a match. */
    public static long samples(List<String> folded, String regex) {
        return folded.stream().filter(line -> line.matches(".*" + regex + ".*"))
                .mapToLong(line -> Long.parseLong(line.substring(line.lastIndexOf(' ') + 1))).sum();
    }

    public static List<String> names(Path folder) {
        return Io.call(() -> {
            try (Stream<Path> files = Files.list(folder)) {
                return files.map(file -> file.getFileName().toString()).sorted().toList();
            }
        });
    }
}
