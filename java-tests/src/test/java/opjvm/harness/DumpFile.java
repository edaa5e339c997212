package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.dump.Fault;
import opjvm.dump.Region;

/** OProfile's dump, by one of its writers. */
public record DumpFile(Writer writer) implements OutputFile {
    @Override
    public String options() {
        return writer.option();
    }

    @Override
    public Path path(Object pid) {
        return Layout.DUMP_FOLDER.resolve(pid + ".dump");
    }

    @Override
    public List<String> symbols(byte[] bytes) {
        Dump dump = Dump.parse(bytes);
        Expect.none(dump.faults().stream().filter(at -> at.fault() != Fault.TORN_RECORD).toList(), "faults");
        return dump.loads().stream().map(Region::name).toList();
    }

    @Override
    public void assertUsable(byte[] bytes) {
        Dump dump = Dump.parse(bytes);
        Expect.none(dump.faults(), "faults");
        Opjitconv.symbols(bytes).ifPresent(converted ->
                Expect.atLeast(Math.max(1, dump.live().size()), converted.size(), "symbols that opjitconv made"));
    }

    @Override
    public void assertClosed(byte[] bytes) {
        assertEquals(1, Dump.parse(bytes).closes(), "close records");
    }

    @Override
    public String toString() {
        return "dump, " + writer;
    }
}
