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

    /** How opjitconv ended, and the symbols of the ELF file if it made one. */
    public record Conversion(Result result, Optional<List<String>> elfSymbols) {
        /** Fails the test unless the dump was converted. */
        public List<String> symbols() {
            assertTrue(result.exit() == 0 && elfSymbols.isPresent(), () -> "not converted: " + result);
            return elfSymbols.get();
        }
    }

    private Opjitconv() {}

    /** The ELF file's symbols, or nothing where opjitconv cannot be run. Fails the test if it rejects the dump. */
    public static Optional<List<String>> symbols(byte[] dump) {
        try {
            return Optional.of(convert(dump).symbols());
        } catch (TestAbortedException unavailable) {
            return Optional.empty();
        }
    }

    /** Skips the test where opjitconv cannot be run. */
    public static Conversion convert(byte[] dump, String... flags) {
        Path opjitconv = Programs.require("opjitconv");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            Io.call(() -> {
                Files.createDirectories(tmp.outside(Path.of(SAMPLES, PID + ".0x1.0x2")));
                Files.createDirectories(tmp.outside(Layout.DUMP_FOLDER));
                return Files.write(tmp.outside(Layout.dumpOf(PID)), dump);
            });
            Result result = tmp
                    .command(opjitconv, List.of(flags), "--non-root", "--session-dir=/tmp/session", 0, 9_999_999_999L)
                    .run();
            Path elf = tmp.outside(Path.of(SAMPLES, PID + ".jo"));
            return new Conversion(result, Optional.of(elf).filter(Files::exists).map(Opjitconv::symbolsOf));
        }
    }

    private static List<String> symbolsOf(Path elf) {
        return Command.of("nm", elf).run().succeeded().stdout().lines().toList();
    }
}
