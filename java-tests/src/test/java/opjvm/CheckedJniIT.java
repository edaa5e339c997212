package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import opjvm.harness.Attach;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** -Xcheck:jni has nothing to say. JDK 8's launcher sets it off by itself, so a run without the agent is the norm. */
class CheckedJniIT {
    private static final List<String> CONTROL = output(checked().unattached(), false);

    @EachWriter
    void fromLaunchThroughStopAndAttachToExit(Writer writer) {
        assertEquals(CONTROL, output(checked().writer(writer), true));
    }

    @EachWriter
    void whenFirstLoadedByAnAttach(Writer writer) {
        assertEquals(CONTROL, output(checked().unattached(), true, writer.option()));
    }

    @Test
    void whileTheCodeLogListsClassesAndThreads() {
        String options = "output=oprofile+codelog,dir=" + Scratch.folder("codelog");
        assertEquals(CONTROL, output(checked().options(options), true, options));
    }

    private static Launch checked() {
        return Attach.expectedBy(Workloads.turnover().flags("-Xcheck:jni"));
    }

    private static List<String> output(Launch launch, boolean attaches, String... options) {
        try (Jvm jvm = launch.start()) {
            jvm.tell("churn 200");
            if (attaches) {
                Attach.agent(jvm, "stop");
                Attach.agent(jvm, options);
            }
            jvm.tell("churn 200");
            Run run = jvm.finish();
            if (attaches) {
                Expect.atLeast(200, run.dump().methods().size(), "methods");
            }
            return (run.result().succeeded().stdout() + run.stderr()).lines().toList();
        }
    }
}
