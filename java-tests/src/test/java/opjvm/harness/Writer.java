package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.abort;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.stream.Stream;

/** The ways in which a dump gets written. */
public enum Writer {
    BUILT_IN,
    /** The agent's libopagent path, against native/standin_opagent.c. */
    STAND_IN,
    /** OProfile's own libopagent. A test of it is skipped unless it lies beside an operf on PATH. */
    LIBOPAGENT,
    /** The same when the agent finds it by itself, and so appends the line records beside it. */
    FOUND_LIBOPAGENT;

    public String option() {
        return "opagent=" + library().map(path -> this == FOUND_LIBOPAGENT ? "auto" : path.toString()).orElse("builtin");
    }

    public Optional<Path> library() {
        // A writer gets the same records from any JDK but 8, which has no unload events.
        Applies.everywhereIf(this == BUILT_IN || Jdk.FEATURE == 8);
        return switch (this) {
            case BUILT_IN -> Optional.empty();
            case STAND_IN -> Optional.of(Native.library("standin_opagent.c", "libopagent.so.1"));
            case LIBOPAGENT, FOUND_LIBOPAGENT -> Optional.of(besideOperf());
        };
    }

    private static Path besideOperf() {
        Path prefix = Io.call(() -> Programs.require("operf").toRealPath()).getParent().getParent();
        return Stream.of("lib64", "lib", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu")
                .map(lib -> prefix.resolve(lib).resolve("oprofile/libopagent.so.1"))
                .filter(Files::exists)
                .findFirst()
                .orElseGet(() -> abort("no libopagent.so.1 in " + prefix + "/lib*/oprofile"));
    }
}
