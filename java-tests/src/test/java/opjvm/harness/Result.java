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

    /** What {@code -Xcheck:jni} has printed. A report's names, such as JNIHandleBlock, are not among it. */
    public List<String> jniComplaints() {
        return (stdout + stderr).lines().filter(line -> line.matches(".*(?i:warning|fatal error).*(\\bJNI\\b|in native method).*")).toList();
    }

    @Override
    public String toString() {
        return String.join(" ", command) + "\nexit " + exit + "\nstdout: " + tail(stdout) + "\nstderr: " + tail(stderr);
    }

    private static String tail(String text) {
        return text.substring(Math.max(0, text.length() - 4000));
    }
}
