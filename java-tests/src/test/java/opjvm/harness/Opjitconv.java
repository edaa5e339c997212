package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.opentest4j.TestAbortedException;

/** OProfile's converter, run without operf. It takes every dump in the folder, so it gets a /tmp of its own. */
public final class Opjitconv {
    private static final String SAMPLES = "/tmp/session/samples/current/{root}/x/{dep}/{anon:anon}";
    private static final long PID = 4242;

    private Opjitconv() {}

    /** The ELF file's symbols, or nothing where opjitconv cannot be run. Fails the test if it rejects the dump. */
    public static Optional<List<String>> symbols(byte[] dump) {
        try {
            return Optional.of(convert(Programs.require("opjitconv"), dump));
        } catch (TestAbortedException unavailable) {
            return Optional.empty();
        }
    }

    private static List<String> convert(Path opjitconv, byte[] dump) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            Io.call(() -> {
                Files.createDirectories(tmp.outside(Path.of(SAMPLES, PID + ".0x1.0x2")));
                Files.createDirectories(tmp.outside(Layout.DUMP_FOLDER));
                return Files.write(tmp.outside(Layout.dumpOf(PID)), dump);
            });
            Result result = tmp.command(opjitconv, "--non-root", "--session-dir=/tmp/session", 0, 9_999_999_999L).run();
            Path elf = tmp.outside(Path.of(SAMPLES, PID + ".jo"));
            assertTrue(result.exit() == 0 && Files.exists(elf), () -> "not converted: " + result);
            return Command.of("nm", elf).run().succeeded().stdout().lines().toList();
        }
    }
}
