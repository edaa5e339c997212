package opjvm.harness;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;

/** Builds the C aids in native/, each once a run and into a folder of its own. */
public final class Native {
    private static final Map<List<Object>, Path> BUILT = new ConcurrentHashMap<>();

    private Native() {}

    /** A library that includes jni.h or jvmti.h. Any JDK's headers will do. */
    public static Path withJni(String source) {
        Path include = Path.of(System.getProperty("java.home"), "include");
        return library(source, source.replace(".c", ".so"), "-I" + include, "-I" + include.resolve("linux"));
    }

    public static Path library(String source, String name, String... flags) {
        return BUILT.computeIfAbsent(List.of(source, name, List.of(flags)), key -> {
            Path library = Scratch.folder("native").resolve(name);
            Command.of("cc", "-Wall", "-Werror", "-O1", "-shared", "-fPIC", List.of(flags), "-o", library,
                    Layout.nativeSources().resolve(source), "-ldl").run().succeeded();
            return library;
        });
    }
}
