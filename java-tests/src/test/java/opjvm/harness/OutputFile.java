package opjvm.harness;

import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** A kind of file that the agent writes. One that is listed in {@link #all} gets the tests of files' faults. */
public interface OutputFile {
    static Stream<OutputFile> all() {
        return Stream.concat(Stream.of(Writer.values()).map(DumpFile::new),
                Stream.of(PerfFile.JITDUMP, PerfFile.PERFMAP, new CodeLogFile()));
    }

    /** The agent options that name this output, so that the JVM does not start without it. */
    String options();

    /** Where it goes, below /tmp. The pid is text, so that it can be a shell's {@code $$}. */
    Path path(Object pid);

    /** The symbols in these bytes, in order. Fails the test if they are unsound, a torn last record aside. */
    List<String> symbols(byte[] bytes);

    /** Fails the test unless the bytes end on a whole record and the profiler, where it is installed, takes them. */
    void assertUsable(byte[] bytes);

    /** Fails the test unless the bytes end with the format's closing record, if it has one. */
    void assertClosed(byte[] bytes);
}
