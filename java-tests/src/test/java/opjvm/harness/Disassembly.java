package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import opjvm.dump.Region;

/** A region's code bytes as objdump reads them: evidence that owes nothing to the line table. */
public final class Disassembly {
    private static final Pattern DIRECT_CALL =
            Pattern.compile("(?m)^\\s*(\\p{XDigit}+):\\te8(?: \\p{XDigit}{2}){4}\\s+callq?\\s+0x(\\p{XDigit}+)");

    public record Call(long address, long target) {
        public static final int SIZE = 5;
    }

    private Disassembly() {}

    public static List<Call> calls(Region region) {
        assumeTrue(System.getProperty("os.arch").equals("amd64"), "only x86-64 call instructions are recognised");
        Path code = Io.call(() -> Files.write(Scratch.folder("code").resolve("code.bin"), region.code()));
        String listing = Command.of("objdump", "-D", "-b", "binary", "-m", "i386:x86-64",
                "--adjust-vma=" + region.start(), code).run().succeeded().stdout();
        return DIRECT_CALL.matcher(listing).results()
                .map(m -> new Call(Long.parseUnsignedLong(m.group(1), 16), Long.parseUnsignedLong(m.group(2), 16)))
                .toList();
    }
}
