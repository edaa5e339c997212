package opjvm.dump;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** perf's symbol map, read without the product's code. {@code whole} is the offset behind the last whole line. */
public record PerfMap(List<Region> regions, int whole) {
    private static final Pattern LINE = Pattern.compile("([0-9a-f]+) ([1-9a-f][0-9a-f]*) (\\P{Cc}+)");

    /** Fails the test if the bytes are unsound, a torn last line aside. */
    public static PerfMap parse(byte[] bytes) {
        int whole = bytes.length;
        while (whole > 0 && bytes[whole - 1] != '\n') {
            whole--;
        }
        return new PerfMap(strictText(ByteBuffer.wrap(bytes, 0, whole)).lines().map(PerfMap::region).toList(), whole);
    }

    static String strictText(ByteBuffer bytes) {
        try {
            return StandardCharsets.UTF_8.newDecoder().decode(bytes).toString();
        } catch (CharacterCodingException e) {
            throw new AssertionError("not UTF-8", e);
        }
    }

    private static Region region(String line) {
        Matcher fields = LINE.matcher(line);
        assertTrue(fields.matches(), () -> "not a map line: " + line);
        return new Region(fields.group(3), Long.parseUnsignedLong(fields.group(1), 16),
                Long.parseLong(fields.group(2), 16), new byte[0], List.of());
    }
}
