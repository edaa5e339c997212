package opjvm;

import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.names;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code opjvm record -- COMMAND}, with the real samplers. */
@OnOneJdk
class RecordIT {
    static final String SPIN = "probe\\.Busy\\.spin";
    private static final Path PARANOID = Path.of("/proc/sys/kernel/perf_event_paranoid");

    /** A fixed amount of work, so that a busy machine does not raise the share of the JVM's start, which is about 5%. */
    static Launch hot() {
        return hot(1000);
    }

    /** For a test that needs samples in the hot method, and no share. */
    static Launch brieflyHot() {
        return hot(250);
    }

    private static Launch hot(int rounds) {
        return Launch.compiling("demo.Hot", "outer", 1, rounds).flags("-XX:-TieredCompilation").unattached();
    }

    static Launch busy() {
        return Launch.of("probe.Busy").unattached();
    }

    /** JDK 8 has no safepoint in a counted loop, so code from before an attach would not say that spin is inlined. */
    static Launch busyForAttach() {
        return Jdk.FEATURE == 8 ? busy().flags("-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints") : busy();
    }

    static void assertMixIsAboveOuter(Path recording) {
        List<String> stacks = folded(recording);
        double percent = 100.0 * samples(stacks, "demo\\.Hot\\.outer[^;]*;demo\\.Mixer\\.mix") / samples(stacks, "");
        System.out.printf("-- Mixer.mix above Hot.outer: %.1f%% of %d samples%n", percent, samples(stacks, ""));
        assertTrue(percent > 85, () -> percent + "% in " + recording);
    }

    static void assertStacksReachTheirRoot(Path recording) {
        List<String> stacks = folded(recording).stream().filter(stack -> !stack.startsWith("[incomplete]")).toList();
        long all = samples(folded(recording), "");
        double percent = 100.0 * samples(stacks, "") / all;
        System.out.printf("-- stacks that reach their root: %.1f%% of %d%n", percent, all);
        assertTrue(percent > 95, () -> percent + "% in " + recording);
        assertEquals(samples(stacks, "demo\\.Hot\\.outer"), samples(stacks, "JavaMain;.*demo\\.Hot\\.outer"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "perf"})
    void aUserWithoutRootGetsWholeStacks(String sampler) throws IOException {
        Recorder.with(sampler);
        assumeTrue(Integer.parseInt(Files.readAllLines(PARANOID).get(0)) <= 2, "users may not sample here");
        List<Object> become = List.of("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assumeTrue(tmp.command(become, "test", "-r", Jdk.tool("java")).run().exit() == 0, "the JDK is private");
            tmp.command(become, Layout.opjvm(), "record", "--profiler", sampler, "-o", "/tmp/mine", "--", hot().words())
                    .run().succeeded();
            assertStacksReachTheirRoot(tmp.outside(Path.of("/tmp/mine")));
            assertMixIsAboveOuter(tmp.outside(Path.of("/tmp/mine")));
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void theInlinedMethodIsAFrameOfItsOwnEvenAfterAMove(String sampler) throws IOException {
        Recorder recorder = Recorder.with(sampler);
        Result result = recorder.record("--", hot().words()).run().succeeded();
        Expect.contains(result.stderr(), "recording into opjvm-recording with " + sampler + ", sampling ");
        Expect.contains(result.stdout(), "demo.Mixer.mix");
        assertFalse(result.stderr().contains("\033"), "progress without a terminal");
        assertEquals(List.of(), names(recorder.home));
        assertEquals(List.of("opjvm-recording"), names(recorder.folder));
        String files = String.join(" ", names(recorder.recording()));
        assertTrue(files.matches("code-\\d+.log flamegraph.svg profiler.log recording.json report.html samples.bin"), files);
        assertStacksReachTheirRoot(recorder.recording());
        assertMixIsAboveOuter(Files.move(recorder.recording(), Scratch.folder("moved").resolve("else where")));
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "perf"})
    void classesKeepTheirNamesWhereAddressesAreReused(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        // Each class runs for under 3 ms, so at the default frequency chance leaves some without a sample.
        recorder.record("--frequency", 2999, "--", Launch.of("demo.Churn", 600, 1_500_000).unattached()
                .flags("-Xbatch", "-XX:ReservedCodeCacheSize=8m").words()).run().succeeded();
        long named = Pattern.compile("demo\\.Gen\\d{6}\\.applyAsLong")
                .matcher(String.join("\n", folded(recorder.recording()))).results().map(match -> match.group())
                .distinct().count();
        System.out.println("-- classes under their own names: " + named + " of 600");
        assertTrue(named >= 570, named + " of 600");
    }

    @Test
    void everyJvmOfAScriptIsRecordedAndKeepsItsStreamsItsStatusAndItsOwnAgent() throws IOException {
        Recorder.withPerf();
        Recorder recorder = Recorder.withKernel();
        Path earlier = Files.writeString(Files.createDirectory(recorder.recording()).resolve("recording.json"), "mine");
        Path copy = Files.copy(Layout.agent(), Scratch.folder("copy").resolve("other.so"));
        recorder.environment.put("JITDUMPDIR", recorder.home.toString());
        String script = "java=$1; shift; $java \"$@\" </dev/null; exec $java -agentpath:$0=output=jitdump \"$@\"";
        try (Child child = recorder.record("--keep-raw", "--frequency", 499, "--", "sh", "-c", script, copy,
                Workloads.puppet().unattached().words()).start()) {
            child.send("work");
            child.send("exit");
            Result result = child.finish();
            assertEquals(7, result.exit(), result::toString);
            assertEquals(List.of("ready", "ready", "done work", ""), result.stdout().lines().limit(4).toList());
            Expect.contains(result.stderr(), "with perf, sampling", "at 499 Hz");
        }
        assertEquals("mine", Files.readString(earlier));
        List<String> files = names(recorder.folder.resolve("opjvm-recording-2"));
        assertEquals(2, files.stream().filter(name -> name.startsWith("code-")).count(), files::toString);
        assertTrue(files.containsAll(List.of("perf.data", "flamegraph.svg")), files::toString);
        assertTrue(Expect.only(names(recorder.home)).matches("jit-\\d+\\.dump"));
    }

    @Test
    void ctrlCOnATerminalEndsTheProgramAndStillGivesAReport() {
        Recorder recorder = Recorder.withKernel();
        assumeTrue(Command.of("env", "script", "-qec", "true", "/dev/null").run().exit() == 0,
                "script gives no terminal");
        String words = String.join("' '", busy().words().stream().map(Object::toString).toList());
        String line = "exec env --default-signal=INT '" + Layout.opjvm() + "' record -- '" + words + "'";
        recorder.environment.put("TERM", "xterm");
        try (Child terminal = Command.of("script", "-qec", line, "/dev/null")
                .env(recorder.environment).in(recorder.folder).start()) {
            terminal.expect("ready");
            terminal.send("\003");
            Result result = terminal.finish();
            assertEquals(130, result.exit(), result::toString);
            Expect.contains(result.stdout(), "Naming the samples");
        }
        Expect.atLeast(20, samples(folded(recorder.recording()), SPIN), "samples in Busy.spin");
    }

    @Test
    void recordOutlivesSigquitAndAJvmThatStartsAfterItStillRuns() {
        Recorder recorder = Recorder.withKernel();
        String script = "kill -s QUIT $PPID; \"$@\" </dev/null;"
                + " (until [ -e opjvm-recording/flamegraph.svg ]; do sleep 0.1; done; \"$@\"; echo $? >late) &";
        recorder.under(List.of("env", "--default-signal=QUIT"), "--", "sh", "-c", script, "sh", Workloads.puppet().unattached().words()).run().succeeded();
        Path late = recorder.folder.resolve("late");
        Await.until(() -> Files.exists(late) && !Io.text(late).isEmpty(), () -> "the late JVM to end");
        assertEquals("0\n", Io.text(late));
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void sigtermReachesTheProgramAndAJvmThatOutlivesItStopsWriting(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        String script = "sleep 120 | \"$@\" & wait";
        List<ProcessHandle> family = List.of();
        try (Child child = recorder.record("--", "sh", "-c", script, "sh", busy().words()).start()) {
            child.expect("ready");
            family = ProcessHandle.of(child.pid()).orElseThrow().descendants().toList();
            ProcessHandle jvm = Expect.only(family.stream()
                    .filter(process -> process.info().command().orElse("").endsWith("/java")).toList());
            RecordPidIT.awaitCpuTime(jvm.pid());
            Result result = child.signal("TERM").finish();
            assertEquals(143, result.exit(), result::toString);
            Expect.atLeast(20, samples(folded(recorder.recording()), SPIN), "samples in Busy.spin");
            assertTrue(isClosed(recorder.recording().resolve("code-" + jvm.pid() + ".log")));
        } finally {
            family.forEach(ProcessHandle::destroy);
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void aJvmInNamespacesOfItsOwnIsNamedByItsOuterId(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        List<String> unshare = List.of("unshare", "--pid", "--net", "--fork", "--mount-proc");
        assumeTrue(Command.of("env", unshare, "true").run().exit() == 0, "a PID namespace needs root");
        try (Child child = recorder.record("--", unshare, busy().flags("-XX:-UsePerfData").words()).start()) {
            child.expect("ready");
            RecordPidIT.awaitCpuTime(ProcessHandle.of(child.pid()).orElseThrow().descendants()
                    .filter(process -> process.info().command().orElse("").endsWith("/java")).findAny().orElseThrow().pid());
            child.finish().succeeded();
        }
        Expect.atLeast(20, samples(folded(recorder.recording()), SPIN), "samples in Busy.spin");
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "perf"})
    void withoutTheRightToSampleTheKernelUserCodeIsSampled(String sampler) throws IOException {
        Recorder recorder = Recorder.with(sampler).choosing(sampler);
        assumeTrue(Files.readAllLines(PARANOID).get(0).equals("2"),
                "kernel.perf_event_paranoid is not 2");
        List<String> powerless = System.getProperty("user.name").equals("root")
                ? List.of("setpriv", "--bounding-set=-all", "--inh-caps=-all") : List.of("env");
        assumeTrue(Command.of("env", powerless, "true").run().exit() == 0, "capabilities cannot be dropped");
        try (Child child = recorder.under(powerless, "--", busy().words()).start()) {
            child.expect("ready");
            Expect.contains(child.finish().succeeded().stderr(), (sampler.equals("perf") ? ":u" : "") + ") at 999 Hz, in user code only");
        }
        Expect.atLeast(20, samples(folded(recorder.recording()), SPIN), "samples in Busy.spin");
    }

    @Test
    void theFoldersMissingParentsAreMade() {
        Recorder recorder = Recorder.withTimer();
        recorder.record("-o", "a/b/c", "--", brieflyHot().words()).run().succeeded();
        Expect.atLeast(1, samples(folded(recorder.folder.resolve("a/b/c")), "demo\\.Mixer\\.mix"), "samples in Mixer.mix");
    }

    @Test
    void aStartThatFailsLeavesNothingAndOverwritesNothing() throws IOException {
        Recorder recorder = Recorder.withKernel();
        refused(recorder, 2, "true ran no JVM", "--", "true");
        refused(recorder, 3, "sh ran no JVM", "--", "sh", "-c", "exit 3");
        refused(recorder, 2, "cannot run jaav", "--", "jaav");
        refused(recorder, 2, "cannot make /dev/null/below", "-o", "/dev/null/below", "--", "true");
        refused(recorder, 2, "ran no JVM", "-o", "a/b/c", "--", "true");
        refused(recorder, 2, "no JVM with the agent within --duration", "--duration", "1ms", "--", "sleep", "1");
        Path precious = Files.writeString(recorder.home.resolve("perf.data"), "mine");
        refused(recorder, 2, "is not empty", "-o", recorder.home, "--", "touch", "ran");
        assertEquals("mine", Files.readString(precious));

        String messages = refused(Recorder.withoutProfilers(), 2, "no profiler works here", "--keep-raw", "--", "/bin/true");
        Expect.contains(messages, "opjvm: perf is not on PATH; install");
        Expect.contains(messages, "opjvm: operf is not on PATH; install");
    }

    static boolean isClosed(Path log) {
        return Command.opjvm("inspect", log).run().succeeded().stdout().matches("(?s).*closed: +yes.*");
    }

    static String refused(Recorder recorder, int status, String message, Object... args) {
        Result result = recorder.record(args).run();
        assertEquals(status, result.exit(), result::toString);
        Expect.contains(result.stderr(), message);
        assertEquals(List.of(), names(recorder.folder));
        return result.stderr();
    }
}
