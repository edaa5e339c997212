package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;
import opjvm.dump.Dump;

/** What can be seen of a running JVM from outside. */
public final class Observe {
    private Observe() {}

    /** The dump as it stands. Its last record may be half written. */
    public static Dump dump(Jvm jvm) {
        return Dump.parse(Io.bytes(Layout.dumpOf(jvm.pid())));
    }

    /** Requires that the dump is sound and closed. */
    public static Dump closedDump(Path file) {
        Dump dump = Dump.parse(Io.bytes(file));
        Expect.none(dump.faults(), "faults in " + file);
        assertEquals(1, dump.closes(), "close records in " + file);
        return dump;
    }

    /** PID.dump and each PID.dump.N, in the order of their names. */
    public static List<Path> dumpFiles(long pid) {
        String[] names = Objects.requireNonNullElse(Layout.DUMP_FOLDER.toFile().list(), new String[0]);
        return Arrays.stream(names).filter(name -> name.matches(pid + "\\.dump(\\.\\d+)?")).sorted()
                .map(Layout.DUMP_FOLDER::resolve).toList();
    }

    public static List<String> agentThreads(long pid) {
        return entries(pid, "task", task -> Files.readString(task.resolve("comm")).strip())
                .filter(name -> name.startsWith("opjvm")).toList();
    }

    /** Waits until every thread sleeps. It looks several times, since one thread may be handing work to another. */
    public static void awaitIdle(long pid) {
        AtomicInteger idleLooks = new AtomicInteger();
        Await.until(() -> {
            boolean idle = entries(pid, "task", task -> Files.readString(task.resolve("status")))
                    .allMatch(status -> status.contains("\nState:\tS"));
            return idleLooks.updateAndGet(looks -> idle ? looks + 1 : 0) >= 5;
        }, () -> "every thread of " + pid + " to sleep");
    }

    /** The dumps that the process holds open, once for each descriptor. */
    public static List<String> openDumps(long pid) {
        return entries(pid, "fd", link -> Files.readSymbolicLink(link).toString())
                .filter(target -> target.startsWith(Layout.DUMP_FOLDER + "/")).toList();
    }

    public static long residentBytes(long pid) {
        String line = Io.text(Path.of("/proc/" + pid + "/status")).lines().filter(l -> l.startsWith("VmRSS:"))
                .findFirst().orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", "")) << 10;
    }

    private interface Reader {
        String read(Path entry) throws IOException;
    }

    private static Stream<String> entries(long pid, String folder, Reader reader) {
        File[] entries = Objects.requireNonNull(new File("/proc/" + pid, folder).listFiles(), pid + " has ended");
        return Arrays.stream(entries).map(entry -> {
            try {
                return Optional.of(reader.read(entry.toPath()));
            } catch (IOException goneMeanwhile) {
                return Optional.<String>empty();
            }
        }).flatMap(Optional::stream);
    }
}
