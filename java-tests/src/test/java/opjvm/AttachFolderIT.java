package opjvm;

import static opjvm.AttachCommandIT.assertUnharmed;
import static opjvm.AttachCommandIT.ready;
import static opjvm.AttachCommandIT.refused;
import static opjvm.AttachCommandIT.said;
import static opjvm.harness.Recorder.names;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Child;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.OnG1;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Attaching to a JVM whose temporary folder is set by {@code -XX:AltTempDir}. */
@OnG1
class AttachFolderIT {
    private static final String NO_COUNTERS = "-XX:-UsePerfData";

    /** A socket's path is too short for a scratch folder. */
    @TempDir
    private Path home;

    @ParameterizedTest(name = "{0}")
    @ValueSource(strings = {"line", "@", "-XX:VMOptionsFile=", "-XX:Flags=", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"})
    void theFolderIsFoundWhereverTheFlagCameFrom(String source) throws IOException {
        assumeFlag();
        for (String counters : List.of("-XX:+UsePerfData", NO_COUNTERS)) {
            Path folder = Files.createTempDirectory(home, "a b");
            String setting = "AltTempDir=\"" + folder + "\"";
            Path file = Files.writeString(home.resolve("flags"), (source.equals("-XX:Flags=") ? "" : "-XX:") + setting + "\n");
            Launch launch = Workloads.puppet().unattached().flags(counters);
            if (source.endsWith("OPTIONS")) {
                launch.env(source, "-XX:" + setting);
            } else {
                launch.flags(source.equals("line") ? "-XX:AltTempDir=" + folder : source + file);
            }
            try (Jvm jvm = ready(launch)) {
                Files.delete(file);
                Expect.contains(said("attach", jvm.pid()), "oprofile: opened");
                Expect.contains(said("detach", jvm.pid()), "oprofile: closed");
                assertEquals(List.of(".java_pid" + jvm.pid()), names(folder).stream().filter(it -> it.startsWith(".")).toList());
                assertUnharmed(jvm);
            }
        }
    }

    @Test
    void aJvmThatCanWriteNowhereElseIsRecorded() {
        assumeFlag();
        Recorder recorder = Recorder.withTimer();
        Launch launch = RecordIT.busy().flags("-XX:AltTempDir=/tmp/own").after("""
                mkdir /tmp/own; mount -t tmpfs tmpfs /tmp/own; mount -o remount,bind,ro /tmp
                for folder in /var/tmp /dev/shm /run; do mount -t tmpfs -o ro tmpfs "$folder"; done""");
        try (PrivateTmp tmp = PrivateTmp.mount(); Child jvm = tmp.command("unshare", "--net", launch.words()).start()) {
            jvm.expect("ready");
            recorder.record("--pid", jvm.pid(), "--duration", "500ms").run().succeeded();
            RecordPidIT.assertSpins(recorder.recording());
            assertEquals("ready\n", jvm.finish().succeeded().stdout());
        }
    }

    @Test
    void aFolderThatCannotHoldTheSocketGetsNoSignal() throws IOException {
        assumeFlag();
        Path deep = Files.createDirectory(home.resolve("x".repeat(100)));
        try (Jvm jvm = ready(Workloads.puppet().unattached().flags("-XX:AltTempDir=" + deep))) {
            Expect.contains(refused("attach", jvm.pid()), "bytes shorter");
            assertUnharmed(jvm);
        }
        try (Jvm jvm = ready(Workloads.puppet().unattached().flags("-Xlog:disable", "-XX:AltTempDir=" + home + "/missing"))) {
            Expect.contains(refused("attach", jvm.pid()), "needs a writable " + home + "/missing");
            assertUnharmed(jvm);
        }
        Path link = Files.createSymbolicLink(home.resolve("link"), deep);
        try (Jvm jvm = ready(Workloads.puppet().unattached().flags("-XX:AltTempDir=" + link))) {
            Expect.contains(said("attach", jvm.pid()), "oprofile: opened");
            assertUnharmed(jvm);
        }
    }

    /** JDK 28 ignores a relative path, and older ones do not know the flag. */
    @Test
    void aFlagThatTheJvmIgnoresIsIgnored() {
        Launch launch = Workloads.puppet().unattached().flags(NO_COUNTERS, "-XX:+IgnoreUnrecognizedVMOptions", "-Xlog:disable");
        try (Jvm jvm = ready(launch.flags("-XX:AltTempDir=" + (Jdk.FEATURE >= 28 ? "." : home)))) {
            Expect.contains(said("attach", jvm.pid()), "oprofile: opened");
            assertTrue(Files.exists(Path.of("/tmp/.java_pid" + jvm.pid())));
            assertUnharmed(jvm);
        }
    }

    private static void assumeFlag() {
        Jdk.assumeAtLeast(28, "-XX:AltTempDir");
    }
}
