package opjvm.harness;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.stream.Stream;

/** Working folders. They are kept until the next run, so that a failure can be looked into. */
public final class Scratch {
    private static final Path ROOT = Io.call(() -> {
        Path root = Files.createDirectories(Layout.property("output.dir").resolve("scratch"));
        try (Stream<Path> old = Files.walk(root)) {
            for (Path path : old.sorted(Comparator.reverseOrder()).toList()) {
                Files.delete(path);
            }
        }
        return Files.createDirectory(root);
    });

    private Scratch() {}

    public static Path folder(String label) {
        return Io.call(() -> {
            Path folder = Files.createTempDirectory(ROOT, label + "-");
            // As root, opjitconv works under an account of its own.
            folder.toFile().setExecutable(true, false);
            folder.toFile().setReadable(true, false);
            return folder;
        });
    }
}
