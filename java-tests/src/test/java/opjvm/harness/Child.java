package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;

/** A running process. Its output goes to files, so it never blocks on a pipe. Closing it kills it. */
public final class Child implements AutoCloseable {
    private final List<String> command;
    private final Path stdout;
    private final Path stderr;
    private final Process process;
    private int linesSeen;

    Child(ProcessBuilder builder) {
        command = builder.command();
        Path folder = Scratch.folder(Path.of(command.get(0)).getFileName().toString());
        stdout = folder.resolve("stdout");
        stderr = folder.resolve("stderr");
        if (builder.directory() == null) {
            builder.directory(folder.toFile());
        }
        process = Io.call(builder.redirectOutput(stdout.toFile()).redirectError(stderr.toFile())::start);
    }

    public long pid() {
        return process.pid();
    }

    public void send(String line) {
        Io.call(() -> {
            process.getOutputStream().write((line + "\n").getBytes(StandardCharsets.UTF_8));
            process.getOutputStream().flush();
            return null;
        });
    }

    /** Waits for this whole line on standard output, after the one that was last waited for. */
    public void expect(String line) {
        Await.until(() -> {
            boolean alive = process.isAlive();
            // JDK 8's println writes the newline apart, and what the test does next could print before it.
            String written = Io.text(stdout);
            List<String> lines = written.substring(0, written.lastIndexOf('\n') + 1).lines().skip(linesSeen).toList();
            int at = lines.indexOf(line);
            assertTrue(at >= 0 || alive, () -> "ended without printing \"" + line + "\": " + result());
            linesSeen += at + 1;
            return at >= 0;
        }, () -> "\"" + line + "\" from " + command);
    }

    /** Closes standard input and waits for the end. */
    public Result finish() {
        return finish(Await.TIMEOUT);
    }

    public Result finish(Duration timeout) {
        boolean ended = Io.call(() -> {
            process.getOutputStream().close();
            return process.waitFor(timeout.toSeconds(), TimeUnit.SECONDS);
        });
        close();
        assertTrue(ended, () -> "hung, and was killed: " + result());
        return result();
    }

    /** Sends a signal to this process alone, such as {@code INT}. */
    public Child signal(String name) {
        Command.of("kill", "-" + name, pid()).run().succeeded();
        return this;
    }

    public String stderrSoFar() {
        return Io.text(stderr);
    }

    public Result kill() {
        close();
        return result();
    }

    @Override
    public void close() {
        if (process.isAlive()) {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            Io.call(process.destroyForcibly()::waitFor);
            // A JVM that is killed cannot remove it.
            Attach.socketOf(pid()).toFile().delete();
        }
    }

    private Result result() {
        return new Result(command, process.exitValue(), Io.text(stdout), Io.text(stderr));
    }
}
