package opjvm.harness;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import opjvm.dump.Fault;

/** Describes a JVM of the JDK under test, with the agent on its command line. */
public final class Launch {
    private final List<Object> program = new ArrayList<>();
    private final List<Object> wrapper = new ArrayList<>();
    private final List<String> options = new ArrayList<>();
    private final List<String> flags = new ArrayList<>();
    private final Map<String, String> environment = new HashMap<>();
    private final Set<Fault> tolerated = EnumSet.noneOf(Fault.class);
    private Path classPath = Layout.workloadClasses();
    private boolean hasAgent = true;

    private Launch() {}

    public static Launch of(String mainClass, Object... args) {
        Launch launch = new Launch();
        launch.program.add(mainClass);
        launch.program.addAll(List.of(args));
        return launch;
    }

    /** Calls a static method often enough for the last compiler tier to compile it. */
    public static Launch compiling(String type, String method, Object... args) {
        Launch launch = of("probe.Invoke", type, method, 20_000).flags("-Xbatch", "-XX:CompileCommand=quiet");
        launch.program.addAll(List.of(args));
        return launch.flags("-XX:CompileCommand=dontinline," + type + "::" + method);
    }

    public Launch writer(Writer writer) {
        return options(writer.option());
    }

    /** Agent options. They are joined with commas. */
    public Launch options(String... more) {
        options.addAll(List.of(more));
        return this;
    }

    /** Leaves the agent off the command line: for a later attach, or for a control run. */
    public Launch unattached() {
        hasAgent = false;
        return this;
    }

    public Launch flags(String... more) {
        flags.addAll(List.of(more));
        return this;
    }

    public Launch env(String name, Object value) {
        environment.put(name, value.toString());
        return this;
    }

    public Launch classPathFirst(Path folder) {
        classPath = Path.of(folder + ":" + classPath);
        return this;
    }

    /** Runs shell commands in the process that then becomes the JVM, so {@code $$} is the JVM's pid. */
    public Launch after(String script) {
        wrapper.addAll(List.of("sh", "-ec", script + "\nexec \"$@\"", "sh"));
        return this;
    }

    /** Lets the dump have a fault that the test brings about on purpose. */
    public Launch tolerating(Fault fault) {
        tolerated.add(fault);
        return this;
    }

    /** The command line, for a profiler that starts the JVM itself. */
    public List<Object> words() {
        List<Object> words = new ArrayList<>(wrapper);
        words.add(Jdk.tool("java"));
        if (hasAgent) {
            words.add("-agentpath:" + Layout.agent() + (options.isEmpty() ? "" : "=" + String.join(",", options)));
        }
        words.addAll(List.of("-XX:+Use" + Jdk.COLLECTOR + "GC", "-Xmx512m"));
        words.addAll(flags);
        words.addAll(List.of("-cp", classPath));
        words.addAll(program);
        return words;
    }

    public Jvm start() {
        return new Jvm(Command.of(words()).env(environment).start(), tolerated);
    }

    /** Runs to the end, and requires exit status 0. */
    public Run run() {
        Run run = attempt();
        run.result().succeeded();
        return run;
    }

    /** Runs to the end, whatever the exit status. */
    public Run attempt() {
        try (Jvm jvm = start()) {
            return jvm.finish();
        }
    }
}
