package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.tools.ToolProvider;

/** The programs in workloads/, with the flags that make their answers known. */
public final class Workloads {
    public static final String HOT_OUTER = "Ldemo/Hot;outer(JI)J";
    public static final String CALLS_RUN = "Ldemo/Calls;run(J)J";
    public static final String PUPPET_WORK = "Lprobe/Puppet;work(J)J";

    private static final Map<String, Path> NEWER = new ConcurrentHashMap<>();

    private Workloads() {}

    /** Prints "ready". Run to the end, it does nothing else; kept running, it obeys {@link Jvm#tell}. */
    public static Launch puppet() {
        return Launch.of("probe.Puppet").flags("-Xbatch");
    }

    public static Launch calls() {
        return Launch.compiling("demo.Calls", "run", 1).flags("-XX:CompileCommand=dontinline,demo.Calls::leaf*");
    }

    /** Compiles each class's method, and collects garbage after every 200 classes. */
    public static Launch churn(int classes) {
        return Launch.of("demo.Churn", classes, 600).flags("-Xbatch", "-XX:ReservedCodeCacheSize=8m");
    }

    /** Obeys {@link Jvm#tell}. Only C1 runs, so each generated class's method is compiled exactly once. */
    public static Launch turnover() {
        return Launch.of("probe.Turnover").flags("-Xbatch", "-XX:TieredStopAtLevel=1");
    }

    /** The hot method of a class that {@link #churn} or {@link #turnover} has made. */
    public static String generated(int number) {
        return String.format("Ldemo/Gen%06d;applyAsLong(J)J", number);
    }

    public static Launch storm() {
        Jdk.assumeAtLeast(11, "demo.Storm");
        return Launch.of("demo.Storm", 60, source("demo/Mixer.java"))
                .flags("-Djava.io.tmpdir=" + Scratch.folder("storm"));
    }

    /** The arguments are {@code real.Database}'s. */
    public static Launch database(Object... args) {
        return Launch.of("real.Database", args).classPathFirst(jars("/com/h2database/"));
    }

    public static Launch countedDatabase(int millis) {
        return Launch.of("real.Counted", millis).classPathFirst(jars("/com/h2database/"));
    }

    public static Launch databaseShifts() {
        return Launch.of("real.Shifts").classPathFirst(jars("/com/h2database/"));
    }

    /** They are dependencies of the tests. */
    public static Path jars(String group) {
        return Path.of(Stream.of(System.getProperty("java.class.path").split(":")).filter(jar -> jar.contains(group))
                .collect(Collectors.joining(":")));
    }

    public static Path source(String name) {
        return Layout.workloadSources().resolve(name);
    }

    /** A program in workloads-newer/, such as {@code truth.Resumed}. The JDK under test compiles it, once a run. */
    public static Launch newer(String mainClass, Object... args) {
        return Launch.of(mainClass, args).classPathFirst(NEWER.computeIfAbsent(mainClass, key -> {
            Path classes = Scratch.folder("classes");
            Path source = Layout.workloadSources().resolveSibling("workloads-newer").resolve(mainClass.replace('.', '/') + ".java");
            Command.of(Jdk.tool("javac"), "-Xlint:all", "-Werror", "-cp", Layout.workloadClasses(), "-d", classes, source)
                    .run().succeeded();
            return classes;
        }));
    }

    /** The native half of the programs in truth/. */
    public static Path truthLibrary() {
        return Native.library("truth.c", "truth.so", "-fno-stack-clash-protection");
    }

    /** Compiles a variant of some classes, for {@link Launch#classPathFirst}. */
    public static Path compile(String debugFlag, Path... sources) {
        Path classes = Scratch.folder("classes");
        List<String> args = new ArrayList<>(List.of("--release", "8", "-Xlint:-options", "-proc:none", debugFlag));
        args.addAll(List.of("-d", classes.toString()));
        for (Path source : sources) {
            args.add(source.toString());
        }
        assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, args.toArray(String[]::new)));
        return classes;
    }
}
