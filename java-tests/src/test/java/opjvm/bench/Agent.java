package opjvm.bench;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import opjvm.harness.Layout;
import opjvm.harness.Native;

/** The contestants. A peer takes part if scripts/bench was given it or it is installed. */
enum Agent {
    NONE("no agent"),
    FLOOR("the do-nothing agent"),
    BUILT_IN("built-in writer"),
    /** As by default. {@link #environment} lets the agent find the library. */
    LIBOPAGENT("through libopagent"),
    NAMED_LIBOPAGENT("opagent=PATH"),
    JITDUMP("jitdump"),
    CODE_LOG("code log"),
    DORMANT("dormant"),
    OPROFILE_PEER("libjvmti_oprofile.so"),
    PERF_PEER("libperf-jvmti.so");

    private final String label;

    Agent(String label) {
        this.label = label;
    }

    static List<Agent> available(Agent... wanted) {
        return Stream.of(wanted).filter(agent -> agent == NONE || agent.path().isPresent()).toList();
    }

    /** What follows -agentpath: */
    Optional<String> path() {
        String ours = Layout.agent() + "=";
        return switch (this) {
            case NONE -> Optional.empty();
            case FLOOR -> Optional.of(Native.withJni("floor_agent.c").toString());
            case BUILT_IN -> Optional.of(ours + "opagent=builtin");
            case LIBOPAGENT -> find("libopagent.so.1").map(library -> ours + "opagent=auto");
            case NAMED_LIBOPAGENT -> find("libopagent.so.1").map(library -> ours + "opagent=" + library);
            case JITDUMP -> Optional.of(ours + "output=jitdump");
            case CODE_LOG -> Optional.of(ours + "output=codelog,dir=.");
            case DORMANT -> Optional.of(ours + "when=profiling");
            case OPROFILE_PEER, PERF_PEER -> find(label);
        };
    }

    Map<String, String> environment() {
        return this == LIBOPAGENT ? Map.of("LD_LIBRARY_PATH", Path.of(find("libopagent.so.1").orElseThrow()).getParent().toString()) : Map.of();
    }

    /** A file that scripts/bench was given. */
    static Optional<Path> given(String name) {
        return System.getenv().getOrDefault("BENCH_PEERS", "").lines().map(Path::of).filter(path -> path.endsWith(name)).findAny();
    }

    /** Among the given files, beside them, or where distributions put it. */
    private static Optional<String> find(String name) {
        Stream<Path> given = System.getenv().getOrDefault("BENCH_PEERS", "").lines()
                .map(peer -> Path.of(peer).resolveSibling(name));
        Stream<Path> prefixes = Stream.concat(
                Stream.of(System.getenv("PATH").split(":")).map(bin -> Path.of(bin, "..")),
                Stream.of(Path.of("/usr"), Path.of("/usr/local")));
        Stream<Path> installed = prefixes
                .flatMap(prefix -> Stream.of("lib64", "lib", "lib/x86_64-linux-gnu").map(prefix::resolve))
                .flatMap(folder -> Stream.of(folder.resolve(name), folder.resolve("oprofile").resolve(name)));
        return Stream.concat(given, installed).filter(Files::exists).map(Path::toString).findFirst();
    }

    @Override
    public String toString() {
        return label;
    }
}
