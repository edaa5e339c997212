package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.abort;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** Programs that a machine may lack, such as the profilers. */
public final class Programs {
    private Programs() {}

    /** Finds a program on PATH, or skips the test. */
    public static Path require(String name) {
        return Arrays.stream(System.getenv("PATH").split(":"))
                .map(folder -> Path.of(folder, name).toAbsolutePath())
                .filter(file -> Files.isRegularFile(file) && Files.isExecutable(file))
                .findFirst()
                .orElseGet(() -> abort(name + " is not on PATH"));
    }
}
