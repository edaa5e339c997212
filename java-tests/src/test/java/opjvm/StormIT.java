package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import opjvm.dump.Dump;
import opjvm.dump.Line;
import opjvm.dump.Region;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Observe;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;

/** Thousands of real compilations. One run for each writer serves all the checks. */
class StormIT {
    private static final Pattern PERF_MAP_METHOD =
            Pattern.compile("(?m)^0x(\\p{XDigit}+) 0x(\\p{XDigit}+) \\S+ (\\S+\\.[^.\\s]+)\\(.*\\)$");
    private static final Pattern SOURCE_PATH = Pattern.compile("(\\w+/)+[\\w$]+\\.java");
    private static final String WORK_BUFFER = "Compile::.*|.* CodeBuffer";
    private static final Map<Writer, Storm> STORMS = new ConcurrentHashMap<>();

    private record Storm(Run run, String perfMap) {}

    private static Storm storm(Writer writer) {
        return STORMS.computeIfAbsent(writer, key -> {
            Launch launch = Workloads.storm().writer(writer);
            if (Jdk.FEATURE < 17) {
                return new Storm(launch.run(), "");
            }
            Run run = runUntilIdle(launch.flags("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit"));
            Path map = Path.of("/tmp/perf-" + run.pid() + ".map");
            return new Storm(run, Io.text(Io.call(() -> Files.move(map, run.dumpFile().resolveSibling("perf.map")))));
        });
    }

    /** What is compiled while the JVM exits can reach its own map and no agent, as often happens from JDK 26 on. */
    private static Run runUntilIdle(Launch launch) {
        try (Jvm jvm = launch.flags("-Dstorm.linger=true").start()) {
            jvm.process().expect("ready");
            Observe.awaitIdle(jvm.pid());
            Run run = jvm.finish();
            run.result().succeeded();
            return run;
        }
    }

    @EachWriter
    void theDumpIsSoundAndClosedAndTheAgentSilent(Writer writer) {
        Run run = storm(writer).run();
        Expect.atLeast(1000, run.dump().methods().size(), "methods");
        assertEquals(1, run.dump().closes());
        assertEquals("", run.stderr());
        Expect.none(run.stdout().lines().filter(line -> !line.equals("ready")).toList(),
                "stray lines on stdout");
    }

    @EachWriter
    void everyMethodInTheJvmsOwnMapIsLiveAtTheSameAddress(Writer writer) {
        Jdk.assumeAtLeast(17, "-XX:+DumpPerfMapAtExit");
        Storm storm = storm(writer);
        List<MatchResult> methods = PERF_MAP_METHOD.matcher(storm.perfMap()).results().toList();
        Expect.atLeast(1000, methods.size(), "methods in the JVM's map");
        List<String> wrong = new ArrayList<>();
        for (MatchResult method : methods) {
            Region region = storm.run().dump().live().get(Long.parseLong(method.group(1), 16));
            // HotSpot gives all of MethodHandle's intrinsics one jmethodID, so JVMTI cannot tell them apart.
            String name = ("L" + method.group(3).replace('/', '.') + "(")
                    .replaceAll("(?<=\\.MethodHandle\\.)(invokeBasic|linkTo\\w+)\\($", "");
            if (region == null
                    || region.size() != Long.parseLong(method.group(2), 16)
                    || !region.name().replaceAll("[/;]", ".").startsWith(name)) {
                wrong.add(method.group() + " is " + region);
            }
        }
        Expect.none(wrong, "methods that the dump lacks or misnames");
    }

    @EachWriter
    void eachStubIsReportedOnce(Writer writer) {
        Dump dump = storm(writer).run().dump();
        Expect.atLeast(100, dump.stubs().size(), "stubs");
        Map<Long, Region> holders = new HashMap<>();
        List<Region> repeats = new ArrayList<>();
        for (Region stub : dump.stubs()) {
            // A replay may list the buffer in which C2 is making a stub, and another stub then takes its address.
            Region earlier = holders.put(stub.start(), stub);
            if (earlier != null && (earlier.size() == stub.size() || earlier.name().equals(stub.name()))) {
                repeats.add(stub);
            }
        }
        Expect.none(repeats, "repeated stubs");
        Expect.none(dump.stubs().stream().filter(stub -> stub.name().matches(WORK_BUFFER)).toList(), "work buffers");
    }

    @EachWriter
    void lineTablesAreMergedAndNameSourcePaths(Writer writer) {
        List<Region> methods = storm(writer).run().dump().methods();
        long withLines = methods.stream().filter(m -> m.lines().stream().anyMatch(line -> line.number() > 0)).count();
        Expect.atLeast(methods.size() * 8L / 10, withLines, "methods with lines");
        List<String> wrong = new ArrayList<>();
        for (Region method : methods) {
            List<Line> lines = method.lines();
            for (int i = 0; i + 1 < lines.size(); i++) {
                Line line = lines.get(i);
                boolean empty = line.address() == lines.get(i + 1).address();
                boolean unmerged = i > 0 && line.place().equals(lines.get(i - 1).place());
                // Line 0 marks a stretch without a known line, whose class may have no source file either.
                boolean misnamed = line.number() != 0 && !SOURCE_PATH.matcher(line.file()).matches();
                if (empty || unmerged || misnamed) {
                    wrong.add(line + " of " + method);
                }
            }
        }
        Expect.none(wrong, "empty, unmerged or misnamed entries");
    }
}
