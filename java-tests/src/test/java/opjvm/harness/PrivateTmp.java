package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermission;
import java.util.List;
import java.util.stream.Stream;

/** An empty tmpfs as /tmp, in a mount namespace of its own: to fill up, or to plant things in. */
public final class PrivateTmp implements AutoCloseable {
    private static final Path TMP = Path.of("/tmp");
    private static final boolean POSSIBLE = Command.of("env", "unshare", "--mount", "mount", "-t", "tmpfs", "tmpfs", TMP)
            .run().exit() == 0;

    /** The builds get a second path, since their own may be below /tmp or closed to other users. */
    private static final String SET_UP = """
            mount -t tmpfs -o "size=$1,mode=1777" tmpfs "$0"
            mkdir "$0/.product" "$0/.tests"
            mount --bind "$2" "$0/.product"
            mount --bind "$3" "$0/.tests"
            shift 3
            for kept; do
                mkdir "$0/$kept"
                mount --bind "/tmp/$kept" "$0/$kept"
            done
            mount --rbind "$0" /tmp
            cd /tmp
            echo ready
            exec cat
            """;

    /** Covers the outermost closed folder with an empty one, and puts the JDK back under its path, which its programs may name. */
    private static final String OPEN_JDK = """
            mkdir /tmp/.jdk
            mount --bind "$1" /tmp/.jdk
            mount -t tmpfs -o mode=755 tmpfs "$0"
            umask 022
            mkdir -p "$1"
            mount --bind /tmp/.jdk "$1"
            """;

    /** Keeps the namespace alive. */
    private final Child holder;

    private PrivateTmp(String size) {
        holder = Command.of("unshare", "--mount", "sh", "-ec", SET_UP, Scratch.folder("tmp"), size,
                Layout.agent().getParent(), Layout.property("output.dir"), toolsBelowTmp()).start();
        holder.expect("ready");
    }

    public static PrivateTmp mount() {
        return mount("1g");
    }

    /** Skips the test where mounting is not allowed. */
    public static PrivateTmp mount(String size) {
        assumeTrue(POSSIBLE, "a private /tmp needs root, and the right to mount");
        return new PrivateTmp(size);
    }

    /** Lets other users of the namespace run a JDK that lies in a closed folder, such as root's home. They see no more of that. */
    public PrivateTmp withJdkOpen() {
        // A JDK that was unpacked from packages has its libraries and settings beside lib/jvm.
        Path tree = Path.of(Jdk.HOME.toString().replaceFirst("(/usr)?/lib/jvm(/.*)?$", ""));
        Path closed = null;
        for (Path folder = tree.getParent(); folder != null; folder = folder.getParent()) {
            Path above = folder;
            if (!Io.call(() -> Files.getPosixFilePermissions(above)).contains(PosixFilePermission.OTHERS_EXECUTE)) {
                closed = folder;
            }
        }
        if (closed != null) {
            command("sh", "-ec", OPEN_JDK, closed, tree).run().succeeded();
        }
        return this;
    }

    /** How the tests reach a path of the namespace. */
    public Path outside(Path inside) {
        return Path.of("/proc/" + holder.pid() + "/root" + inside);
    }

    public byte[] bytes(Path inside) {
        return Io.bytes(outside(inside));
    }

    public Command command(Object... words) {
        return Command.of("nsenter", "--target", holder.pid(), "--mount", "--wd", List.of(words).stream()
                .flatMap(word -> word instanceof List<?> list ? list.stream() : Stream.of(word))
                .map(PrivateTmp::withSecondPaths)
                .toList());
    }

    /** Runs shell commands that must succeed, and returns what they print. */
    public String shell(String script) {
        return command("sh", "-ec", script).run().succeeded().stdout().strip();
    }

    public Child start(Launch launch) {
        return command(launch.words()).start();
    }

    /** Runs to the end, whatever the exit status. The files stay where they are, so the run has no dump. */
    public Run attempt(Launch launch) {
        return finish(start(launch));
    }

    /** The same as another user, who needs no account. Skips the test if that user cannot read what it takes. */
    public Run attemptAs(int user, Launch launch) {
        List<Object> become = List.of("setpriv", "--reuid", user, "--regid", user, "--clear-groups");
        for (Path needed : List.of(Jdk.tool("java"), Layout.agent(), Layout.workloadClasses())) {
            assumeTrue(command(become, "test", "-r", needed).run().exit() == 0, "other users cannot read " + needed);
        }
        return finish(command(become, launch.words()).start());
    }

    @Override
    public void close() {
        holder.close();
    }

    private static Run finish(Child jvm) {
        return new Run(jvm.pid(), jvm.finish(), null, null);
    }

    private static String withSecondPaths(Object word) {
        return word.toString()
                .replace(Layout.agent().getParent() + "/", "/tmp/.product/")
                .replace(Layout.property("output.dir") + "/", "/tmp/.tests/");
    }

    /** The folders in the machine's /tmp that hold the JDK or programs on PATH. */
    private static List<Path> toolsBelowTmp() {
        return Stream.concat(Stream.of(Jdk.HOME), Stream.of(System.getenv("PATH").split(":")).map(Path::of))
                .filter(path -> path.startsWith(TMP) && path.getNameCount() > 1 && Files.isDirectory(path))
                .map(path -> path.getName(1))
                .distinct()
                .toList();
    }
}
