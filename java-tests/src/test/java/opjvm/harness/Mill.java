package opjvm.harness;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** A running {@code probe.Mill} that writes one kind of file. Closing it kills it and removes that file. */
public final class Mill implements AutoCloseable {
    private static final Pattern NUMBERED = Pattern.compile("Gen(\\d{6})x*[;.]applyAsLong");

    private final Child child;
    private final Path file;

    private Mill(Child child, Path file) {
        this.child = child;
        this.file = file;
        child.expect("ready");
    }

    /** Each class's method is compiled once, before the next class is made, and stays. */
    public static Launch launch() {
        return Launch.of("probe.Mill")
                .flags("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-UseCodeCacheFlushing", "-XX:-UsePerfData")
                // Each compiler thread's buffer is a large stub, and their number would follow the processors'.
                .flags("-XX:CICompilerCount=2");
    }

    public static Mill start(OutputFile kind, Launch launch) {
        Child child = Command.of(launch.options(kind.options()).words()).start();
        return new Mill(child, kind.path(child.pid()));
    }

    public static Mill start(OutputFile kind, Launch launch, PrivateTmp tmp) {
        Child child = tmp.start(launch.options(kind.options()));
        return new Mill(child, tmp.outside(kind.path(child.pid())));
    }

    /** Which of the classes 1 to {@code count} have no method among these symbols. */
    public static List<Integer> missing(int count, List<String> symbols) {
        Set<Integer> found = symbols.stream()
                .flatMap(symbol -> NUMBERED.matcher(symbol).results())
                .map(match -> Integer.valueOf(match.group(1)))
                .collect(Collectors.toSet());
        return IntStream.rangeClosed(1, count).boxed().filter(number -> !found.contains(number)).toList();
    }

    public Child process() {
        return child;
    }

    public Path file() {
        return file;
    }

    public byte[] bytes() {
        return Io.bytes(file);
    }

    public long size() {
        return Io.call(() -> Files.size(file));
    }

    public void tell(String command) {
        child.send(command);
        child.expect("done " + command);
    }

    public void signal(String name) {
        Command.of("sh", "-c", "kill -s " + name + " " + child.pid()).run().succeeded();
    }

    /** Closes standard input and waits for the end. The file stays where it is, so the run has no dump. */
    public Run finish() {
        return new Run(child.pid(), child.finish(), null, null);
    }

    @Override
    public void close() {
        child.close();
        Io.call(() -> Files.deleteIfExists(file));
    }
}
