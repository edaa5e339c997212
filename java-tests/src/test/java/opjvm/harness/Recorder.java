package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** Runs {@code opjvm record} with a real profiler, in a working folder and a home of its own. */
public final class Recorder {
    private static boolean perfWorks;

    public final Path folder = Scratch.folder("record");
    public final Path home = Scratch.folder("home");
    public final Map<String, String> environment = new HashMap<>(Map.of("HOME", home.toString()));

    private Recorder() {
        environment.put("XDG_CACHE_HOME", Scratch.folder("cache").toString());
    }

    /** Skips the test where perf is missing or may not sample. */
    public static synchronized Recorder withPerf() {
        if (!perfWorks) {
            new Perf();
            perfWorks = true;
        }
        return new Recorder();
    }

    /** Skips the test where operf is missing or may not sample. */
    public static Recorder withOperf() {
        Command trial = Command.of(Programs.require("operf"), "--version");
        Recorder recorder = new Recorder();
        if (trial.run().exit() != 0) {
            recorder.environment.put("LD_PRELOAD", Native.library("softclock.c", "softclock.so").toString());
            assumeTrue(trial.env(recorder.environment).run().exit() == 0, "operf may not sample here");
        }
        return recorder;
    }

    public static Recorder withoutProfilers() {
        Recorder recorder = new Recorder();
        recorder.environment.put("PATH", recorder.home.toString());
        return recorder;
    }

    public Command record(Object... args) {
        return under(List.of(), args);
    }

    /** The same behind a command such as {@code setsid}. */
    public Command under(List<?> wrapper, Object... args) {
        List<Object> words = Stream.of(args)
                .<Object>mapMulti((word, out) -> (word instanceof List<?> list ? list : List.of(word)).forEach(out))
                .toList();
        return Command.of(wrapper, Layout.opjvm(), "record", words).env(environment).in(folder);
    }

    /** Where the first recording goes without {@code -o}. */
    public Path recording() {
        return folder.resolve("opjvm-recording");
    }

    /** The lines of the folded report. It is made with no profiler on PATH. */
    public static List<String> folded(Path recording) {
        return Command.opjvm("report", recording, "--format", "folded").env(Map.of("PATH", "/nonexistent"))
                .run().succeeded().stdout().lines().toList();
    }

    public static JsonObject json(Path recording) {
        return JsonParser.parseString(Command.opjvm("report", recording, "--format", "json").run().succeeded().stdout())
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
