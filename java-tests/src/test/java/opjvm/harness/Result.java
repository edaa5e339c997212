package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;

/** How a process ended. */
public record Result(List<String> command, int exit, String stdout, String stderr) {
    /** Fails the test unless the exit status is 0. */
    public Result succeeded() {
        assertEquals(0, exit, this::toString);
        return this;
    }

    @Override
    public String toString() {
        return String.join(" ", command) + "\nexit " + exit + "\nstdout: " + tail(stdout) + "\nstderr: " + tail(stderr);
    }

    private static String tail(String text) {
        return text.substring(Math.max(0, text.length() - 4000));
    }
}
