package opjvm.harness;

import java.nio.file.Files;
import java.nio.file.Path;

/** Where things are. The system properties come from pom.xml. */
public final class Layout {
    /** Fixed by OProfile. */
    public static final Path DUMP_FOLDER = Path.of("/tmp/.oprofile/jitdump");

    private Layout() {}

    public static Path dumpOf(long pid) {
        return DUMP_FOLDER.resolve(pid + ".dump");
    }

    public static Path agent() {
        return product("liboprofile_jvmti.so");
    }

    public static Path opjvm() {
        return product("opjvm");
    }

    public static Path workloadSources() {
        return property("tests.dir").resolve("workloads");
    }

    public static Path workloadClasses() {
        return property("output.dir").resolve("classes");
    }

    /** What a release wrote, which every later one must read. */
    public static Path fixture(String release, String name) {
        return property("tests.dir").resolve("fixtures").resolve(release).resolve(name);
    }

    static Path nativeSources() {
        return property("tests.dir").resolve("native");
    }

    static Path property(String name) {
        String value = System.getProperty(name);
        if (value == null) {
            throw new IllegalStateException(name + " is not set: run the tests with `mvn verify`");
        }
        return Path.of(value).toAbsolutePath().normalize();
    }

    private static Path product(String name) {
        Path file = property("binaries.dir").resolve(name);
        if (!Files.exists(file)) {
            throw new IllegalStateException(file + " is missing: run `cargo build --release`");
        }
        return file;
    }
}
