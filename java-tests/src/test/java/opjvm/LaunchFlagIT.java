package opjvm;

import static opjvm.RecordIT.SPIN;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import opjvm.harness.Applies;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.OnPerfJdks;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The flag that gives a command's JVMs the agent keeps none from starting, and costs none its own options. */
@OnG1
class LaunchFlagIT {
    private final Recorder recorder = Recorder.withTimer();

    /** JDK 8 reads 1,023 bytes and 64 options. */
    @ParameterizedTest
    @CsvSource({"1, 1000", "63, 1"})
    void aFullVariableKeepsItsEffect(int count, int length) {
        String filler = IntStream.range(0, count).mapToObj(it -> "-Da" + it + "=" + "x".repeat(length)).collect(Collectors.joining(" "));
        recorder.environment.put("JAVA_TOOL_OPTIONS", filler + " -Dlast=kept");
        Result result = recorder.record("--", RecordIT.brieflyHot().flags("-XshowSettings:properties").words()).run().succeeded();
        Expect.contains(result.stderr(), "last = kept\n");
        Expect.contains(result.stdout(), "demo.Mixer.mix");
    }

    @Test
    @OnOneJdk
    void anotherUsersJvmStartsThoughRootsLibraryIsPrivate() {
        List<Object> become = List.of("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assumeTrue(tmp.command(become, "test", "-r", Jdk.tool("java")).run().exit() == 0, "the JDK is private");
            tmp.shell("mount -t tmpfs -o mode=755 tmpfs /var/cache; mkdir -m 700 /tmp/roots");
            tmp.command("cp", Layout.opjvm(), Layout.agent(), "/tmp/roots").run().succeeded();
            Result result = tmp.command("sh", "-c", "umask 077; exec \"$@\"", "sh", "/tmp/roots/opjvm", "record", "-o", "/tmp/mine",
                    "--", become, RecordIT.brieflyHot().words()).run().succeeded();
            Expect.contains(result.stdout(), "demo.Mixer.mix");
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"script", "sourced", "variable"})
    void aClassArchiveIsWrittenThoughItsFlagIsNotInTheCommand(String place) throws IOException {
        Applies.everywhereIf(place.equals("sourced"));
        Jdk.assumeAtLeast(13, "a dynamic class archive");
        Path jar = recorder.home.resolve("all.jar");
        Command.of(Jdk.tool("jar"), "cf", jar, "-C", Layout.workloadClasses(), "probe").run().succeeded();
        Path archive = recorder.home.resolve("classes.jsa");
        String flags = Jdk.FEATURE >= 19 && place.equals("sourced")
                ? "-XX:+AutoCreateSharedArchive -XX:SharedArchiveFile=" + archive : "-XX:ArchiveClassesAtExit=" + archive;
        String setting = "OPTS=\"" + flags + "\"\n";
        Files.writeString(recorder.home.resolve("env.sh"), place.equals("sourced") ? setting : "");
        Files.writeString(recorder.home.resolve("text"), "#!/bin/sh\n. \"$(dirname \"$0\")/env.sh\"\n"
                + (place.equals("script") ? setting : "") + "exec \"$@\" $OPTS -cp '" + jar + "' probe.Busy\n");
        // Copied by another process: a file that this one has open for writing while it forks cannot be run.
        Command.of("install", "text", "start").in(recorder.home).run().succeeded();
        recorder.environment.put("OPTS", place.equals("variable") ? flags : "");
        recorder.environment.put("PATH", recorder.home + ":" + System.getenv("PATH"));
        try (Child record = recorder.record("--", "start", Jdk.tool("java")).start()) {
            record.expect("ready");
            Recorder.awaitSamples(recorder.recording(), SPIN, 20);
            record.finish().succeeded();
        }
        assertTrue(Files.exists(archive));
    }

    @Test
    void theJvmThatAssemblesAnAotCacheIsExplained() {
        Jdk.assumeAtLeast(25, "-XX:AOTCacheOutput");
        Applies.onlyIf(OnPerfJdks.Condition.isMet(), "it takes long");
        Recorder recorder = Recorder.withKernel();
        Result result = recorder.record("--", Jdk.tool("java"), "-XX:AOTCacheOutput=" + recorder.home.resolve("app.aot"), "-version")
                .run().succeeded();
        String text = (result.stdout() + result.stderr()).replaceAll("\\s+", " ");
        Expect.contains(text, "no agent in the JVM that assembles an AOT cache");
        assertFalse(text.contains("pass JAVA_TOOL_OPTIONS"), text);
    }

    @Test
    @OnOneJdk
    void aVariableThatOnlyMentionsAClassArchiveChangesNothing() {
        recorder.environment.put("CI_COMMIT_MESSAGE", "try -Xshare:dump");
        Result result = recorder.record("--", RecordIT.brieflyHot().words()).run().succeeded();
        assertFalse(result.stdout().contains("class archive"), result::toString);
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    @OnOneJdk
    void theTimerTellsOfAJvmThatLostTheFlag(boolean losesFlag) {
        String script = "\"$@\" </dev/null; sleep 5 | " + (losesFlag ? "env -u JAVA_TOOL_OPTIONS " : "") + "\"$@\"";
        Result result = recorder.record("--", "sh", "-c", script, "sh", RecordIT.busy().words()).run().succeeded();
        if (losesFlag) {
            Expect.contains(result.stdout(), "1 of the command's JVMs had no agent, and so no samples");
        } else {
            assertFalse(result.stdout().contains("had no agent"), result::toString);
        }
    }
}
