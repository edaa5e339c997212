package opjvm.bench;

import com.google.gson.JsonElement;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import opjvm.harness.Command;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Recorder;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Run by scripts/bench only: what a whole recording costs. */
@Isolated
class RecordBench {
    private static final int ROUNDS = Integer.getInteger("bench.rounds", 7);
    static final Optional<Path> PEER = Agent.given("libasyncProfiler.so");
    private static final List<String> PROFILERS = List.of("async-profiler", "kernel", "timer");

    @Test
    void printTheTables() {
        System.out.printf("%nJDK %d%n%n| all CPU time at 1 kHz | the bare program | %s |%n|---|---|---|---|---|%n",
                Jdk.FEATURE, String.join(" | ", PROFILERS) + ", at the kernel's tick if that is slower");
        compare("a JVM that ends at once", ROUNDS * 4, Launch.of("probe.Hello"));
        compare("H2, 300 rounds", ROUNDS, Workloads.database(Integer.MAX_VALUE, 300));
        System.out.printf("%n| the tool alone | samples | lost | for each second of its CPU time | peak memory | samples.bin | code log |%n");
        System.out.println("|---|---|---|---|---|---|---|");
        measureTool("demo.Hot at 25 kHz, 6 s", 25_000, Launch.of("demo.Hot", 6000));
        measureTool("H2 at 10 kHz, 30 s", 10_000, Workloads.database(30_000));
        for (int seconds : new int[] {6, 60}) {
            measureTool("demo.Hot at 1 kHz, " + seconds + " s", 999, Launch.of("demo.Hot", seconds * 1000));
            measureTool("H2 at 1 kHz, " + seconds + " s", 999, Workloads.database(seconds * 1000));
        }
    }

    private static void compare(String what, int rounds, Launch program) {
        List<String> contestants = Stream.concat(Stream.of("none"), PROFILERS.stream().skip(PEER.isPresent() ? 0 : 1)).toList();
        Rounds<String> runs = new Rounds<>(rounds, contestants, profiler -> Measure.command(under(profiler, program.unattached().words())));
        Series bare = runs.of("none", "cpu");
        System.out.printf("| %s | %.0f ms |", what, bare.median());
        for (String profiler : PROFILERS) {
            Optional<Series> ratio = Optional.ofNullable(runs.of(profiler, "cpu")).map(series -> series.over(bare));
            System.out.print(ratio.map(it -> " %.2f (%.2f to %.2f) |".formatted(it.median(), it.quantile(0.25), it.quantile(0.75)))
                    .orElse(" not measured: give scripts/bench the peer |"));
        }
        System.out.println();
    }

    /** Each profiler writes a flame graph. */
    static List<Object> under(String profiler, List<Object> java) {
        return (switch (profiler) {
            case "none" -> java.stream();
            case "async-profiler" -> Stream.concat(Stream.of(java.get(0),
                    "-agentpath:" + PEER.orElseThrow() + "=start,event=cpu,interval=1ms,file=flames.html"), java.stream().skip(1));
            default -> Stream.<Object>concat(Stream.of(Layout.opjvm(), "record", "--profiler", profiler, "--"), java.stream());
        }).toList();
    }

    private static void measureTool(String what, int frequency, Launch program) {
        Path recording = Scratch.folder("bench").resolve("recording");
        Usage used = Usage.ofWhole(Command.of(Layout.opjvm(), "record", "--profiler", "kernel", "--frequency", frequency, "-o", recording, "--",
                program.unattached().words()));
        Map<String, JsonElement> report = Recorder.json(recording).asMap();
        long samples = report.get("samples").getAsLong();
        String log = Recorder.names(recording).get(0);
        System.out.printf("| %s | %,d | %,d | %,.0f | %.0f MiB | %.1f MB | %.1f MB |%n", what, samples, report.get("lost_samples").getAsLong(),
                samples * 1000 / used.millis(), used.peakMebibytes(), megabytes(recording.resolve("samples.bin")), megabytes(recording.resolve(log)));
    }

    private static double megabytes(Path file) {
        return Io.call(() -> Files.size(file)) / 1e6;
    }
}
