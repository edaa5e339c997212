package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import opjvm.harness.Await;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Native;
import opjvm.harness.Observe;
import opjvm.harness.OnG1;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;

@OnG1
class ChildProcessIT {
    @EachWriter
    void aChildNeitherInheritsNorWritesTheDump(Writer writer) {
        Launch launch = Launch.of("probe.Parent", Native.withJni("children.c")).flags("-Xbatch").writer(writer);
        if (Jdk.FEATURE >= 22) {
            launch.flags("--enable-native-access=ALL-UNNAMED");
        }
        try (Jvm jvm = launch.start()) {
            jvm.tell("spawn");
            jvm.tell("fork");
            List<ProcessHandle> children = ProcessHandle.of(jvm.pid()).orElseThrow().children().toList();
            try {
                assertEquals(2, children.size());
                assertFalse(Observe.openDumps(jvm.pid()).isEmpty());
                for (ProcessHandle child : children) {
                    // posix_spawn returns a moment before exec closes the descriptors.
                    Await.until(() -> Observe.openDumps(child.pid()).isEmpty(),
                            () -> child.info() + " to be rid of " + Observe.openDumps(child.pid()));
                }
                jvm.tell("brood");
                jvm.awaitLoad(Workloads.generated(10));
                assertEquals(0, Observe.dump(jvm).closes());

                Run run = jvm.finish();
                assertEquals("", run.result().succeeded().stderr());
                assertEquals(1, run.dump().closes());
                for (ProcessHandle child : children) {
                    assertTrue(child.isAlive());
                    Expect.none(Observe.dumpFiles(child.pid()), "dumps of a child");
                }
            } finally {
                children.forEach(ProcessHandle::destroyForcibly);
            }
        }
    }
}
