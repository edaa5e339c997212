package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Dump;

/** A JVM that has ended, with a copy of the dump that it left, if any. */
public record Run(long pid, Result result, Path dumpFile, Dump dump) {
    public boolean leftADump() {
        return dump != null;
    }

    @Override
    public Dump dump() {
        assertTrue(leftADump(), () -> "no dump after " + result);
        return dump;
    }

    public String stdout() {
        return result.stdout();
    }

    public String stderr() {
        return result.stderr();
    }

    /** The agent's messages of one level (error, warning or debug) on standard error, without their prefix. */
    public List<String> messages(String level) {
        String prefix = "oprofile-jvmti: " + level + ": ";
        return stderr().lines().filter(l -> l.startsWith(prefix)).map(l -> l.substring(prefix.length())).toList();
    }
}
