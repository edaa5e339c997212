package opjvm.vtune;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.Scratch;

/** native/recording_collector.c, set up for one JVM as VTune would set up its own collector. */
public final class Collector {
    public static final String VARIABLE = "INTEL_JIT_PROFILER64";
    private static final Path INTELS_HEADERS = intelsHeaders();

    private final Path file = Scratch.folder("vtune").resolve("record.txt");

    /** The library, built with these further flags. */
    public static Path library(String... flags) {
        List<String> all = new ArrayList<>(List.of(flags));
        all.add("-I" + INTELS_HEADERS);
        return Native.library("recording_collector.c", "libcollector.so", all.toArray(String[]::new));
    }

    public Launch around(Launch launch) {
        return launch.env(VARIABLE, library()).env("COLLECTOR_RECORD", file);
    }

    /** One line for each call so far. */
    public List<String> calls() {
        return Files.exists(file) ? Io.text(file).lines().toList() : List.of();
    }

    /** For a JVM that has ended. Fails the test if the calls break a rule of Intel's API. */
    public Recording recording() {
        return new Recording(calls());
    }

    /** The crate ittapi-sys, a development dependency, carries them. */
    private static Path intelsHeaders() {
        String host = Command.of("rustc", "--print", "host-tuple").run().succeeded().stdout().strip();
        String metadata = Command.of("cargo", "metadata", "--locked", "--format-version=1", "--filter-platform", host,
                "--manifest-path", Layout.workloadSources().resolve("../../Cargo.toml").normalize())
                .run().succeeded().stdout();
        Pattern crate = Pattern.compile("\"manifest_path\":\"([^\"]*/ittapi-sys[^/\"]*)/Cargo.toml\"");
        return Path.of(Expect.only(crate.matcher(metadata).results().toList()).group(1), "c-library", "include");
    }
}
