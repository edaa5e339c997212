package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import opjvm.dump.Dump;

/** native/witness_agent.c: a second agent, which tells what the JVM holds and what the first agent asks of it. */
public final class Witness {
    /** JVMTI's number for CompiledMethodLoad, as the spy prints it. */
    public static final String LOADS_ON = "on 68";
    public static final String UNLOADS_ON = "on 69";

    public record Code(long start, long size) {}

    private Witness() {}

    /** A JVM flag. It sees only the agents that come after it, so the launch has to be {@code unattached}. */
    public static String spying() {
        return "-agentpath:" + library() + "=spy";
    }

    /** A JVM flag that makes code events queue up behind the next unload, for as long as this file exists. */
    public static String stallingWhile(Path gate) {
        return "-agentpath:" + library() + "=" + gate;
    }

    /** What the spy saw between two lines of the program's output; null stands for its start or its end. */
    public static List<String> requests(Run run, String after, String before) {
        List<String> lines = run.stdout().lines().toList();
        int from = after == null ? 0 : lines.indexOf(after);
        return lines.subList(from, before == null ? lines.size() : lines.indexOf(before)).stream()
                .filter(line -> line.startsWith("jvmti "))
                .map(line -> line.substring("jvmti ".length()))
                .toList();
    }

    public static Set<Code> compiledMethods(Jvm jvm) {
        Path file = Scratch.folder("witness").resolve("methods");
        assertEquals(0, Attach.attempt(jvm, library(), file.toString()));
        return Io.text(file).lines().map(line -> line.split(" "))
                .map(fields -> new Code(Long.parseLong(fields[0]), Long.parseLong(fields[1])))
                .collect(Collectors.toSet());
    }

    public static List<Code> missingFrom(Dump dump, Set<Code> methods) {
        return methods.stream()
                .filter(code -> !dump.live().containsKey(code.start) || dump.live().get(code.start).size() != code.size)
                .toList();
    }

    public static Path library() {
        return Native.withJni("witness_agent.c");
    }
}
