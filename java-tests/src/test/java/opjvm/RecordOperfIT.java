package opjvm;

import static opjvm.harness.Recorder.names;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** {@code opjvm record} with the real operf. */
@OnOneJdk
@Isolated("while operf ends, the dumps of finished JVMs are missing for a moment")
class RecordOperfIT {
    @Test
    void operfGivesInlinedFramesAndSparesOtherDumps() throws Exception {
        Recorder recorder = Recorder.withOperf();
        Path programs = Scratch.folder("path");
        for (String name : List.of("operf", "ophelp", "rm")) {
            Files.createSymbolicLink(programs.resolve(name), Programs.require(name));
        }
        recorder.environment.put("PATH", programs.toString());
        try (Jvm finished = Launch.of("probe.Hello").start()) {
            finished.finish();
            Result result = recorder.record("-o", "a b", "--", RecordIT.hot().words()).run().succeeded();
            Expect.contains(result.stderr(), "with operf, sampling ");
            Expect.contains(result.stdout(), "threads: main");
            assertEquals(1, Files.getAttribute(Layout.dumpOf(finished.pid()), "unix:nlink"));
            String pid = names(recorder.folder.resolve("a b")).get(0).replaceAll("\\D", "");
            assertFalse(Files.exists(Layout.dumpOf(Long.parseLong(pid))));
        }
        assertEquals(List.of("a b"), names(recorder.folder));
        RecordIT.assertMixIsAboveOuter(Files.move(recorder.folder.resolve("a b"), recorder.folder.resolve("moved")));
    }

    @Test
    void samplesWithoutTimesFindTheirThreadsById() {
        Recorder recorder = Recorder.withOperf();
        Launch service = Launch.of("records.Service", "names", 400).unattached();
        Expect.contains(recorder.record("--", service.words()).run().succeeded().stdout(),
                "order-service-http-admin-1 ", "order-service-http-public-1 ");
    }

    @Test
    void operfJoinsARunningJvm() {
        Recorder recorder = Recorder.withOperf();
        try (Jvm jvm = RecordIT.busyForAttach().start()) {
            jvm.process().expect("ready");
            recorder.record("--pid", jvm.pid(), "--duration", "500ms").run().succeeded();
        }
        RecordPidIT.assertSpins(recorder.recording());
    }
}
