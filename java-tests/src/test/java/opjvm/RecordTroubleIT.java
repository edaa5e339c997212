package opjvm;

import static opjvm.RecordIT.SPIN;
import static opjvm.RecordIT.refused;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.names;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Applies;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Profiling;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Witness;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Whatever befalls a recording, the program runs, and what was recorded opens. */
@OnOneJdk
class RecordTroubleIT {
    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer"})
    void aRecordingOpensWhileItIsMadeAndAfterAKill(String sampler) {
        Recorder recorder = Recorder.with(sampler);
        Path recording = recorder.recording();
        try (Jvm jvm = RecordIT.busyForAttach().start()) {
            jvm.process().expect("ready");
            long seen;
            try (Child record = recorder.record("--pid", jvm.pid()).start()) {
                seen = Recorder.awaitSamples(recording, SPIN, 50);
                Expect.contains(report(recording), "warning: the recording is still being made");
                record.signal("KILL").finish();
            }
            Expect.contains(report(recording), "warning: the recording was cut short");
            Expect.atLeast(seen, samples(folded(recording), SPIN), "samples in Busy.spin");
            assertEquals(List.of("code-" + jvm.pid() + ".log", "profiler.log", "recording.json", "samples.bin"), names(recording));
            jvm.finish().result().succeeded();
        }
    }

    @Test
    void perfsRecordingOpensOnlyOnceItHasEndedEvenByAKill() {
        Recorder recorder = Recorder.withPerf();
        try (Jvm jvm = RecordIT.busyForAttach().start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--pid", jvm.pid()).start()) {
                RecordPidIT.awaitSamples(recorder.recording(), jvm.pid());
                Expect.contains(Command.opjvm("report", recorder.recording()).run().stderr(), "perf is still recording");
                ProcessHandle perf = Expect.only(ProcessHandle.of(record.pid()).orElseThrow().children().toList());
                record.signal("KILL").finish();
                Await.until(() -> perf.info().command().isEmpty(), () -> "perf to end");
            }
        }
        RecordPidIT.assertSpins(recorder.recording());
    }

    @Test
    void aDiskThatFillsIsNamedAndEndsOnlyTheRecording() {
        try (PrivateTmp tmp = PrivateTmp.mount("32m");
                Child record = tmp.command(Layout.opjvm(), "record", "-o", "/tmp/mine", "--", busy()).start()) {
            Path recording = tmp.outside(Path.of("/tmp/mine"));
            long seen = Recorder.awaitSamples(recording, SPIN, 50);
            tmp.shell("cat /dev/zero >/tmp/filler || true");
            Await.until(() -> record.stderrSoFar().contains("the recording ends here"), () -> "the disk to fill");
            Result result = record.finish();
            assertEquals(2, result.exit(), result::toString);
            Expect.contains(result.stderr(), "the disk at /tmp is full");
            Expect.contains(result.stdout(), "ready", "probe.Busy.spin", "warning: the recording was cut short");
            Expect.atLeast(seen, samples(folded(recording), SPIN), "samples in Busy.spin");
            String files = String.join(" ", names(recording));
            assertTrue(files.matches("code-\\d+.log profiler.log recording.json samples.bin"), files);
        }
    }

    /** There is room for nothing, and then for the recording's start but not for a code log. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aProgramRunsThoughTheDiskIsFull(boolean isFullAtOnce) {
        try (PrivateTmp tmp = PrivateTmp.mount("8m")) {
            String fill = "cat /dev/zero >/tmp/filler || true";
            tmp.shell(isFullAtOnce ? fill : "true");
            Result result = tmp.command(Layout.opjvm(), "record", "-o", "/tmp/mine", "--", "sh", "-c", fill + "; exec \"$@\"", "sh",
                    Launch.of("probe.Hello").unattached().flags("-XX:-UsePerfData").words()).run();
            assertEquals(2, result.exit(), result::toString);
            assertEquals("hello\n", result.stdout());
            Expect.contains(result.stderr(), "the disk at /tmp is full");
            assertFalse(Files.exists(tmp.outside(Path.of("/tmp/mine"))));
        }
    }

    @ParameterizedTest
    @CsvSource({"kernel, rm -r target, target", "timer, rm -r target, target", "perf, rm -r target, target",
        "kernel, mv target old, old", "perf, mv target old, old"})
    void theFolderMayBeRemovedOrRenamedBetweenTwoJvms(String sampler, String change, String parent) throws IOException {
        Recorder recorder = Recorder.with(sampler);
        Files.createDirectory(recorder.folder.resolve("target"));
        Result result = recorder.record("-o", "target/prof", "--", "sh", "-ec", "\"$@\"; " + change + "; \"$@\"", "sh",
                RecordIT.hot().words()).run().succeeded();
        Expect.contains(result.stdout(), parent + "/prof/flamegraph.svg");
        Path recording = recorder.folder.resolve(parent + "/prof");
        assertEquals(2, names(recording).stream().filter(name -> name.startsWith("code-")).count());
        RecordIT.assertMixIsAboveOuter(recording);
    }

    @ParameterizedTest
    @CsvSource({"kernel, kernel", "timer, timer", "timer, perf"})
    void aCodeLogOutlastsADetachAndAnEarlierRecording(String firstSampler, String secondSampler) {
        Recorder one = Recorder.with(firstSampler);
        Recorder other = Recorder.with(secondSampler);
        try (Jvm jvm = Launch.of("probe.Generations", "unload", Profiling.UNTIL_KILLED).unattached()
                .flags(RedefinitionIT.javaAgent()).start()) {
            RecordPidIT.awaitCpuTime(jvm.pid());
            String log = "code-" + jvm.pid() + ".log";
            try (Child first = one.record("--pid", jvm.pid()).start()) {
                Recorder.awaitStart(one.recording());
                try (Child second = other.record("--pid", jvm.pid()).start()) {
                    Await.until(() -> second.stderrSoFar().contains("recording process"), () -> "the second start");
                    first.signal("INT").finish().succeeded();
                    long size = one.recording().resolve(log).toFile().length();
                    Expect.contains(Command.opjvm("detach", jvm.pid()).run().succeeded().stderr(), "code log stays open");
                    for (int i = 0; i < 4; i++) {
                        RecordPidIT.awaitCpuTime(jvm.pid());
                    }
                    second.signal("INT").finish().succeeded();
                    assertEquals(size, one.recording().resolve(log).toFile().length());
                }
            }
            assertTrue(RecordIT.isClosed(other.recording().resolve(log)));
        }
        List<String> stacks = folded(other.recording());
        Expect.atLeast(20, samples(stacks, "demo\\.Gen\\d"), "samples in new classes");
        assertTrue(samples(stacks, "(\\[unknown]|;Interpreter)") < samples(stacks, "") / 20, stacks::toString);
    }

    @Test
    void aCodeLogThatFailsIsAnnounced() {
        Recorder recorder = Recorder.withPerf();
        try (Jvm jvm = Launch.of("probe.Busy").options("output=codelog", "limit=20k", "dir=" + recorder.home).start()) {
            jvm.process().expect("ready");
            Await.until(() -> jvm.process().stderrSoFar().contains("has reached its limit"), () -> "the log's limit");
            Result result = recorder.record("--pid", jvm.pid(), "--duration", "1").run();
            Expect.contains(result.stdout(), "had to close its code log");
        }
    }

    @Test
    void aJvmThatWaitsForASafepointHoldsUpNeitherTheEndNorTheStart() {
        Recorder recorder = Recorder.withKernel();
        try (Child jvm = Command.of(Jdk.tool("java"), "-XX:+UseSerialGC", "-Xbatch", "-XX:-UseCountedLoopSafepoints",
                "-XX:-TieredCompilation", "-cp", Layout.workloadClasses(), "records.Stuck").start()) {
            jvm.expect("ready");
            try (Child record = recorder.record("--pid", jvm.pid(), "-o", "before").start()) {
                Recorder.awaitStart(recorder.folder.resolve("before"));
                jvm.send("");
                jvm.expect("stuck");
                RecordPidIT.awaitCpuTime(jvm.pid());
                record.signal("TERM").finish().succeeded();
            }
            Expect.atLeast(50, samples(folded(recorder.folder.resolve("before")), "Stuck\\.count"), "samples in the loop");

            refused(Recorder.withKernel(), 2, "it is held up", "--pid", jvm.pid(), "--duration", "0.1");
            // More than the JVM's queue of requests holds. The later ones end by themselves.
            for (int attempt = 0; attempt < 10; attempt++) {
                try (Child record = recorder.record("--pid", jvm.pid()).start()) {
                    Await.until(() -> Files.exists(recorder.recording()) || !record.stderrSoFar().isEmpty(), () -> "the attach");
                    ProcessHandle.of(record.pid()).ifPresent(ProcessHandle::destroy);
                    Expect.contains(record.finish().stderr(), "it is held up");
                }
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer"})
    void aJvmThatWritesAClassArchiveIsJoinedAfterItsStart(String sampler) {
        Jdk.assumeAtLeast(13, "a dynamic class archive");
        Recorder recorder = Recorder.with(sampler);
        Path jar = recorder.home.resolve("all.jar");
        Command.of(Jdk.tool("jar"), "cf", jar, "-C", Layout.workloadClasses(), ".").run().succeeded();
        Path archive = recorder.home.resolve("classes.jsa");
        List<Object> java = List.of(Jdk.tool("java"), "-cp", jar, "probe.Busy");
        recorder.environment.put("JDK_JAVA_OPTIONS", "-XX:ArchiveClassesAtExit=" + archive);
        try (Child record = recorder.record("--", java).start()) {
            Recorder.awaitSamples(recorder.recording(), SPIN, 50);
            Expect.contains(record.finish().succeeded().stdout(), "may write a class archive");
        }
        assertTrue(Files.exists(archive));

        recorder.environment.remove("JDK_JAVA_OPTIONS");
        Result withAnAgent = Command.of(Jdk.tool("java"), Witness.spying(), "-XX:ArchiveClassesAtExit=" + archive, "-version").run();
        Applies.onlyIf(withAnAgent.exit() != 0, "this JDK writes an archive in spite of an agent");
        // A flag that is put together as the command runs cannot be foreseen.
        recorder.environment.put("HIDDEN", "AtExit=" + archive);
        Result hidden = recorder.record("--", "sh", "-c", "JDK_JAVA_OPTIONS=-XX:ArchiveClasses$HIDDEN \"$@\"", "sh", java).run();
        assertNotEquals(0, hidden.exit(), hidden::toString);
        // Only the kernel sees that there was a JVM.
        Expect.contains(hidden.stderr(), sampler.equals("kernel") ? "A JVM that writes a class archive" : "ran no JVM with the agent");
    }

    private static List<Object> busy() {
        return RecordIT.busy().flags("-XX:-UsePerfData").words();
    }

    private static String report(Path recording) {
        return Command.opjvm("report", recording).run().succeeded().stdout();
    }
}
