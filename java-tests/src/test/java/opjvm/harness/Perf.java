package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** One profile by the real perf, of one JVM that perf starts. */
public final class Perf {
    /** Flags of {@code perf record} that leave out its slow work on build ids and BPF programs. */
    public static final List<String> QUICK = List.of("-N", "-B", "--no-bpf-event");

    private static final Pattern ROW = Pattern.compile("(?m)^ *([\\d.]+)% +(\\d+) +\\[.\\] (.*?)[ -]*$");

    /** A symbol with its own samples. */
    public record Row(double percent, long samples, String symbol) {}

    private final Path folder = Scratch.folder("perf");
    private Path data = raw();
    private Result recording;

    /** Skips the test where perf is missing or may not sample. */
    public Perf() {
        Programs.require("perf");
        Result trial = command("record", "-k", "mono", "-e", "cpu-clock", QUICK,
                "-o", "trial.data", "true").run();
        assumeTrue(trial.exit() == 0, () -> "perf may not sample here: " + trial.stderr().strip());
    }

    /** Otherwise it unwinds with libdw. */
    public boolean hasLibunwind() {
        return command("version", "--build-options").run().succeeded().stdout().matches("(?s).* libunwind: \\[ on .*");
    }

    /** Runs the JVM to its end, in {@link #folder}. The flags go to {@code perf record}. */
    public Perf record(Launch launch, Object... flags) {
        recording = recorder(launch, flags).run().succeeded();
        return this;
    }

    /** The command of {@link #record}, for a test that talks to the JVM meanwhile. */
    public Command recorder(Launch launch, Object... flags) {
        return command("record", "-k", "mono", "-e", "cpu-clock", QUICK, List.of(flags),
                "-o", raw(), "--", launch.words());
    }

    /** Merges the jitdump in. From then on, the views show the merged profile. */
    public Perf inject() {
        data = folder.resolve("jit.data");
        // perf 7.2 would start addr2line for the frames of the samples, which takes most of an emulated machine's time.
        Path config = Io.call(() -> Files.writeString(folder.resolve("inject.config"), "[addr2line]\nstyle = libdw\n"));
        command("inject", "--jit", "-i", raw(), "-o", data).env(Map.of("PERF_CONFIG", config.toString())).run().succeeded();
        return this;
    }

    public String report(Object... flags) {
        return view("report", "--stdio", List.of(flags));
    }

    /** Busiest first. */
    public List<Row> rows(Object... flags) {
        return ROW.matcher(view("report", "--stdio", "-n", "--no-children", "-g", "none", "--sort", "symbol",
                        List.of(flags))).results()
                .map(row -> new Row(Double.parseDouble(row.group(1)), Long.parseLong(row.group(2)), row.group(3)))
                .toList();
    }

    public String script(Object... flags) {
        return view("script", flags);
    }

    public String annotate(Object... flags) {
        return view("annotate", "--stdio", List.of(flags));
    }

    /** The JVM's working folder, and so the place of its jitdump and of the objects that inject makes. */
    public Path folder() {
        return folder;
    }

    /** The profile as recorded. */
    public Path raw() {
        return folder.resolve("raw.data");
    }

    /** How {@link #record} ended, with the JVM's output. */
    public Result recording() {
        return recording;
    }

    public Path jitdump() {
        return Expect.only(Io.call(() -> {
            try (var files = Files.list(folder)) {
                return files.filter(file -> file.getFileName().toString().matches("jit-\\d+\\.dump")).toList();
            }
        }));
    }

    private String view(String tool, Object... flags) {
        return command(tool, "-i", data, flattened(flags)).run().succeeded().stdout();
    }

    private static List<Object> flattened(Object... words) {
        return List.of(words).stream()
                .<Object>mapMulti((word, out) -> (word instanceof List<?> list ? list : List.of(word)).forEach(out))
                .toList();
    }

    /** perf keeps a cache in HOME, and asks debuginfod servers for what it lacks. */
    private Command command(Object... words) {
        return Command.of("perf", flattened(words)).in(folder)
                .env(Map.of("HOME", folder.toString(), "JITDUMPDIR", folder.toString(), "DEBUGINFOD_URLS", ""));
    }
}
