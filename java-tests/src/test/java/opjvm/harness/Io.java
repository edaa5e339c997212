package opjvm.harness;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;

/** I/O without checked exceptions: in a test, any of them is simply a failure. */
public final class Io {
    public interface Action<T> {
        T run() throws IOException, InterruptedException;
    }

    private Io() {}

    public static <T> T call(Action<T> action) {
        try {
            return action.run();
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
            throw new IllegalStateException(e);
        }
    }

    public static byte[] bytes(Path file) {
        return call(() -> Files.readAllBytes(file));
    }

    public static String text(Path file) {
        return new String(bytes(file), StandardCharsets.UTF_8);
    }
}
