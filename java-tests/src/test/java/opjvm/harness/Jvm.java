package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import opjvm.dump.Dump;
import opjvm.dump.Fault;

/** A running JVM. Closing it kills it and removes its dump. */
public final class Jvm implements AutoCloseable {
    private final Child child;
    private final Set<Fault> tolerated;

    Jvm(Child child, Set<Fault> tolerated) {
        this.child = child;
        this.tolerated = tolerated;
    }

    public long pid() {
        return child.pid();
    }

    public Child process() {
        return child;
    }

    /** Has {@code probe.Puppet} carry out a command, and waits until it has. */
    public void tell(String command) {
        child.send(command);
        child.expect("done " + command);
    }

    /** Events arrive late, so a test that needs a method in a running JVM's dump has to wait for it. */
    public void awaitLoad(String name) {
        Path file = Layout.dumpOf(pid());
        Await.until(() -> !Dump.parse(Io.bytes(file)).named(name).isEmpty(), () -> name + " in " + file);
    }

    /** Closes standard input and waits for the end. Fails the test if the JVM leaves an unsound dump. */
    public Run finish() {
        Result result = child.finish();
        Path original = Layout.dumpOf(pid());
        if (!Files.isRegularFile(original, LinkOption.NOFOLLOW_LINKS)) {
            return new Run(pid(), result, null, null);
        }
        Path kept = Io.call(() -> Files.copy(original, Scratch.folder("dump").resolve(original.getFileName())));
        Dump dump = Dump.parse(Io.bytes(kept));
        List<Fault.At> faults = dump.faults().stream().filter(at -> !tolerated.contains(at.fault())).limit(10).toList();
        assertEquals(List.of(), faults, () -> "faults in " + kept + " after " + result);
        return new Run(pid(), result, kept, dump);
    }

    @Override
    public void close() {
        child.close();
        Observe.dumpFiles(pid()).forEach(file -> Io.call(() -> Files.deleteIfExists(file)));
        Io.call(() -> Files.deleteIfExists(Attach.socketOf(pid())));
    }
}
