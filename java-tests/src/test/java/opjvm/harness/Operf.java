package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * A profile taken by the real operf. When it ends, operf deletes every dump that no process holds open, so a test
 * class that uses it must be {@code @Isolated}.
 */
public final class Operf {
    private final Path folder = Scratch.folder("profile");

    private Operf() {}

    /** Skips the test where operf is missing or cannot work. */
    public static Operf profile(Launch launch) {
        Path operf = Programs.require("operf");
        boolean root = System.getProperty("user.name").equals("root");
        assumeFalse(root && Command.of("id", "oprofile").run().exit() != 0,
                "as root, opjitconv needs an account named oprofile: useradd --system oprofile");
        assumeTrue(root || Integer.parseInt(Io.call(() ->
                Files.readAllLines(Path.of("/proc/sys/kernel/perf_event_paranoid"))).get(0)) <= 2,
                "kernel.perf_event_paranoid is above 2");

        Operf profile = new Operf();
        List<Object> wrapper = privateDumpFolder();
        Map<String, String> environment = Map.of();
        if (Command.of(wrapper, operf, "true").run().exit() != 0) {
            // No hardware counters, as in most virtual machines.
            environment = Map.of("LD_PRELOAD", Native.library("softclock.c", "softclock.so").toString());
        }
        Command.of(wrapper, operf, launch.words()).env(environment).in(profile.folder).run().succeeded();
        return profile;
    }

    /** The output of opreport or opannotate for this profile. */
    public String report(String program, Object... args) {
        return Command.of(Programs.require(program), List.of(args)).in(folder).run().succeeded().stdout();
    }

    /** Where mounting is allowed, hides the dumps of everything else on the machine from operf's clean-up. */
    static List<Object> privateDumpFolder() {
        List<Object> wrapper = List.of("unshare", "--mount", "sh", "-ec",
                "mkdir -p -m 1777 \"$0\"; mount -t tmpfs tmpfs \"$0\"; exec \"$@\"", Layout.DUMP_FOLDER.getParent());
        return Command.of("env", wrapper, "true").run().exit() == 0 ? wrapper : List.of();
    }
}
