package opjvm.vtune;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;

/** A method, stub or inlined piece as the collector was told of it, with what was inlined directly into it. */
public record Code(long id, long parent, long start, long size, String name, String source, String module,
        List<LineEnd> lines, List<Code> inlines) {
    /** What the collector records for a null string. */
    public static final String NULL = "(null)";

    /** The code from the previous entry's offset up to this one's is on the line. */
    public record LineEnd(long offset, int line) {}

    static Code parse(String[] fields) {
        List<LineEnd> lines = Arrays.stream(fields[8].split(" ")).filter(entry -> !entry.isEmpty())
                .map(entry -> entry.split(":"))
                .map(pair -> new LineEnd(Long.parseLong(pair[0]), Integer.parseInt(pair[1])))
                .toList();
        return new Code(Long.parseLong(fields[1]), Long.parseLong(fields[2]), Long.parseLong(fields[3]),
                Long.parseLong(fields[4]), fields[5], fields[6], fields[7], lines, new ArrayList<>());
    }

    public long end() {
        return start + size;
    }

    /** The file and line of this code at an address, then those of each inline there, going inwards. */
    public List<String> placesAt(long address) {
        int line = lines.stream().filter(entry -> address - start < entry.offset()).findFirst()
                .map(LineEnd::line).orElse(0);
        Stream<String> inner = inlines.stream().filter(inline -> inline.start <= address && address < inline.end())
                .flatMap(inline -> inline.placesAt(address).stream());
        return Stream.concat(Stream.of(source + ":" + line), inner).toList();
    }

    /** How many levels of inlines lie below. */
    public int depth() {
        return inlines.stream().mapToInt(inline -> inline.depth() + 1).max().orElse(0);
    }

    @Override
    public String toString() {
        return String.format("#%d %#x+%d %s %s", id, start, size, name, lines);
    }
}
