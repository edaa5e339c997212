package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Jitdump;
import opjvm.dump.PerfMap;
import opjvm.dump.Region;

/** The two files that perf reads. */
public enum PerfFile implements OutputFile {
    JITDUMP("output=jitdump,dir=/tmp", "/tmp/jit-%s.dump"),
    PERFMAP("output=perfmap", "/tmp/perf-%s.map");

    private final String options;
    private final String path;

    PerfFile(String options, String path) {
        this.options = options;
        this.path = path;
    }

    @Override
    public String options() {
        return options;
    }

    @Override
    public Path path(Object pid) {
        return Path.of(path.formatted(pid));
    }

    public List<Region> regions(byte[] bytes) {
        return this == JITDUMP ? Jitdump.parse(bytes).regions() : PerfMap.parse(bytes).regions();
    }

    /** The offset behind the last whole record. */
    public int whole(byte[] bytes) {
        return this == JITDUMP ? Jitdump.parse(bytes).whole() : PerfMap.parse(bytes).whole();
    }

    @Override
    public List<String> symbols(byte[] bytes) {
        return regions(bytes).stream().map(Region::name).toList();
    }

    /** perf reads these files only together with a profile, which PerfIT takes. */
    @Override
    public void assertUsable(byte[] bytes) {
        assertEquals(bytes.length, whole(bytes), "the end of the last whole record");
        Expect.atLeast(1, regions(bytes).size(), "symbols");
    }

    @Override
    public void assertClosed(byte[] bytes) {
        assertTrue(this == PERFMAP || Jitdump.parse(bytes).closed(), "no close record");
    }
}
