package opjvm.dump;

import java.util.List;
import java.util.Optional;

/** One load record, with its line table. {@code code} is empty if the record carries none. */
public record Region(String name, long start, long size, byte[] code, List<Line> lines) {
    public long end() {
        return start + size;
    }

    public boolean contains(long address) {
        return start <= address && address < end();
    }

    /** Whether this is a Java method rather than a stub. */
    public boolean isMethod() {
        return name.matches("(?s)L.+;.+\\(.*\\).+");
    }

    /** The line that opjitconv gives to this address. */
    public Optional<Line> lineAt(long address) {
        for (int i = 0; i + 1 < lines.size(); i++) {
            if (lines.get(i).address() <= address && address < lines.get(i + 1).address()) {
                return Optional.of(lines.get(i));
            }
        }
        return Optional.empty();
    }

    public Region withLines(List<Line> table) {
        return new Region(name, start, size, code, List.copyOf(table));
    }

    @Override
    public String toString() {
        return String.format("%#x+%d %s", start, size, name);
    }
}
