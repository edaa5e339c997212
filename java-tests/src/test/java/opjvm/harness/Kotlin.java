package opjvm.harness;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.List;
import java.util.stream.Stream;
import java.util.zip.CRC32;

/** The program in kotlin/, by the real compiler. That takes seconds, so the passes of all JDKs share the result. */
public final class Kotlin {
    public static final Path SOURCES = Layout.property("tests.dir").resolve("kotlin");
    /** The compiler is a dependency of the tests. */
    private static final List<String> JARS = Stream.of(System.getProperty("java.class.path").split(":"))
            .filter(entry -> entry.contains("/org/jetbrains/")).toList();
    private static final String LIBRARY =
            Expect.only(JARS.stream().filter(jar -> jar.contains("/kotlin-stdlib/")).toList());
    public static final Path CLASSES = Io.call(Kotlin::compiled);

    private Kotlin() {}

    public static Launch shop(int rounds) {
        return Launch.of("shop.MainKt", rounds).classPathFirst(Path.of(LIBRARY)).classPathFirst(CLASSES);
    }

    private static Path compiled() throws IOException {
        CRC32 digest = new CRC32();
        digest.update(JARS.toString().getBytes(StandardCharsets.UTF_8));
        try (Stream<Path> files = Files.walk(SOURCES)) {
            files.filter(Files::isRegularFile).sorted().forEach(file -> digest.update(Io.bytes(file)));
        }
        Path shared = Files.createDirectories(Layout.property("tests.dir").resolve("target/kotlin"));
        Path classes = shared.resolve(Long.toHexString(digest.getValue()));
        if (!Files.exists(classes)) {
            Path draft = Files.createTempDirectory(shared, "draft-").resolve("classes");
            Command.of(Path.of(System.getProperty("java.home"), "bin/java"), "-XX:TieredStopAtLevel=1",
                    "-XX:+UseSerialGC", "-cp", String.join(":", JARS), "org.jetbrains.kotlin.cli.jvm.K2JVMCompiler",
                    "-no-stdlib", "-no-reflect", "-jvm-target", "1.8", "-cp", LIBRARY, "-d", draft, SOURCES)
                    .run().succeeded();
            Files.move(draft, classes, StandardCopyOption.ATOMIC_MOVE);
            Files.delete(draft.getParent());
        }
        return classes;
    }
}
