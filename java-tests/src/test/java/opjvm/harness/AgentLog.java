package opjvm.harness;

import java.nio.file.Path;
import java.util.List;

/** The agent's messages in a file, to follow while the JVM runs. */
public final class AgentLog {
    private final Path file = Scratch.folder("log").resolve("agent.log");

    public String option() {
        return "log=" + file;
    }

    public List<String> warnings() {
        return after("oprofile-jvmti: warning: ");
    }

    /** With the option {@code debug}: the symbol of each load that the agent has taken so far. */
    public List<String> loads() {
        return after("oprofile-jvmti: debug: load ").stream().map(line -> line.split(" ", 3)[2]).toList();
    }

    private List<String> after(String prefix) {
        String text = Io.text(file);
        return text.substring(0, text.lastIndexOf('\n') + 1).lines()
                .filter(line -> line.startsWith(prefix))
                .map(line -> line.substring(prefix.length()))
                .toList();
    }
}
