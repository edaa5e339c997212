package opjvm.harness;

import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;

/** A program to start, by default in a scratch folder of its own. */
public final class Command {
    private final ProcessBuilder builder;

    private Command(List<String> words) {
        builder = new ProcessBuilder(words);
        // These would add flags to a JVM, and a line to its standard error.
        builder.environment().keySet().removeAll(List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        builder.environment().put("LC_ALL", "C.UTF-8");
    }

    /** Each word is taken by its {@code toString}; a list stands for its items. */
    public static Command of(Object... words) {
        return new Command(Arrays.stream(words)
                .<Object>mapMulti((word, out) -> (word instanceof List<?> list ? list : List.of(word)).forEach(out))
                .map(Object::toString)
                .toList());
    }

    public static Command opjvm(Object... args) {
        return of(Layout.opjvm(), List.of(args));
    }

    public Command env(Map<String, String> variables) {
        builder.environment().putAll(variables);
        return this;
    }

    public Command in(Path folder) {
        builder.directory(folder.toFile());
        return this;
    }

    public Child start() {
        return new Child(builder);
    }

    public Result run() {
        try (Child child = start()) {
            return child.finish();
        }
    }
}
