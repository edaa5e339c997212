package opjvm.harness;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Runs the agent inside native/faulty_host.c, which lists the faults. */
public final class FaultyHost {
    private FaultyHost() {}

    public static Jvm start(Launch launch, String fault, String value) {
        Path include = Layout.property("java.home").resolve("include");
        Path host = Native.library("faulty_host.c", "faulty_host.so",
                "-pthread", "-I" + include, "-I" + include.resolve("linux"));
        List<String> words = launch.words().stream()
                .map(word -> word.toString().replace("-agentpath:", "-agentpath:" + host + "="))
                .toList();
        return new Jvm(Command.of(words).env(Map.of(fault, value)).start(), Set.of());
    }

    /** How often the host brought its fault about. */
    public static long faults(Run run) {
        String line = Expect.only(run.stderr().lines().filter(text -> text.startsWith("host: ")).toList());
        return Long.parseLong(line.substring("host: ".length()));
    }
}
