package opjvm.bench;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import opjvm.dump.CodeLog;
import opjvm.harness.Attach;
import opjvm.harness.Command;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;

/** One run of one JVM, and its figures. */
final class Measure {
    static final Path STOPWATCH = Native.program("stopwatch.c");
    private static final Path METER = Native.withJni("meter_agent.c");

    private Measure() {}

    /** Microseconds for each compiled method: "agent" is callbacks, start, shutdown and own threads. */
    static Map<String, Double> perMethod(Agent agent, List<?> program) {
        Result result = run(agent, true, program);
        double loads = number(result.stderr(), "loads=");
        double threads = number(result.stderr(), "threads=");
        double own = number(result.stderr(), "micros=") + threads;
        return Map.of("methods", loads, "agent", own / loads, "threads", threads / loads,
                "with replays", (own + number(result.stderr(), "replay=")) / loads);
    }

    /** javap and javac, which make about 5,500 compilations. */
    static List<Object> storm() {
        Jdk.assumeAtLeast(11, "demo.Storm");
        List<Object> program = new ArrayList<>(List.of("demo.Storm", 600));
        Stream.of("Calls", "Churn", "Gen000000", "Hot", "Mixer", "Relay", "Storm")
                .forEach(name -> program.add(Workloads.source("demo/" + name + ".java")));
        return program;
    }

    /** Microseconds in ClassPrepare for each method that it has logged. */
    static Map<String, Double> perLoggedMethod(List<?> program) {
        Path folder = Scratch.folder("bench");
        String agent = METER + "=" + Agent.CODE_LOG.path().orElseThrow();
        Result result = Command.of(STOPWATCH, Jdk.tool("java"), "-agentpath:" + agent, "-Djava.io.tmpdir=" + folder,
                "-cp", Layout.workloadClasses(), program).in(folder).run().succeeded();
        CodeLog log = CodeLog.parse(Io.bytes(folder.resolve("code-" + (long) number(result.stderr(), "pid=") + ".log")));
        empty(folder);
        int methods = log.classes().stream().filter(type -> type.since() != 0).mapToInt(type -> type.addresses().size()).sum();
        return Map.of("micros", number(result.stderr(), "classes=") / methods);
    }

    /** The longest that a busy thread stands still while the code log is attached and stopped, in milliseconds. */
    static Map<String, Double> attachPause(int classes) {
        Path folder = Scratch.folder("bench");
        try (Jvm jvm = Attach.expectedBy(Launch.of("probe.Pauses", classes)).unattached().start()) {
            jvm.process().expect("ready");
            Attach.agent(jvm, "output=codelog", "dir=" + folder);
            Attach.agent(jvm, "stop");
            CodeLog log = CodeLog.parse(Io.bytes(folder.resolve("code-" + jvm.pid() + ".log")));
            assertTrue(log.classes().size() > classes, "classes are missing");
            empty(folder);
            return Map.of("millis", number(jvm.finish().stdout(), "longest=") / 1000);
        }
    }

    /** Milliseconds for the whole process. */
    static Map<String, Double> process(Agent agent, List<?> program) {
        String times = run(agent, false, program).stderr();
        return Map.of("wall", number(times, "wall=") / 1000, "cpu", number(times, "cpu=") / 1000);
    }

    /** Milliseconds of CPU time for a command and all its processes. */
    static Map<String, Double> command(List<Object> words) {
        Path folder = Scratch.folder("bench");
        String times = Command.of(STOPWATCH, words).in(folder).run().succeeded().stderr();
        empty(folder);
        return Map.of("cpu", number(times, " cpu=") / 1000);
    }

    static Map<String, Double> hotCall(Agent agent) {
        return Map.of("micros", number(run(agent, false, List.of("demo.HotRate")).stdout(), "nanos ") / 1000);
    }

    private static Result run(Agent agent, boolean isMetered, List<?> program) {
        Path folder = Scratch.folder("bench");
        List<Object> flags = new ArrayList<>(List.of("-XX:+UseG1GC", "-Djava.io.tmpdir=" + folder));
        agent.path().ifPresent(path -> flags.add("-agentpath:" + (isMetered ? METER + "=" : "") + path));
        Result result = Command.of(STOPWATCH, Jdk.tool("java"), flags, "-cp", Layout.workloadClasses(), program)
                .env(Map.of("JITDUMPDIR", folder.toString(), "LD_PRELOAD", isMetered ? METER.toString() : ""))
                .env(agent.environment()).in(folder).run().succeeded();
        assertFalse(result.stderr().contains("oprofile-jvmti:"), result::toString);
        Path dump = Layout.dumpOf((long) number(result.stderr(), "pid="));
        boolean leftADump = Io.call(() -> Files.deleteIfExists(dump));
        assertFalse(agent == Agent.DORMANT && leftADump, "a profiler is running, so the agent was not dormant");
        empty(folder);
        return result;
    }

    static void empty(Path folder) {
        try (Stream<Path> files = Io.call(() -> Files.walk(folder))) {
            files.sorted(Comparator.reverseOrder()).map(Path::toFile).forEach(File::delete);
        }
    }

    static double number(String text, String label) {
        Matcher found = Pattern.compile(label + "(\\d+)").matcher(text);
        assertTrue(found.find(), () -> "no " + label + " in: " + text);
        return Long.parseLong(found.group(1));
    }
}
