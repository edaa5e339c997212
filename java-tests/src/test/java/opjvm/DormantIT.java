package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.stream.Stream;
import opjvm.harness.Attach;
import opjvm.harness.Command;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Observe;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Run;
import opjvm.harness.Witness;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** {@code when=profiling}. The agent looks at every process that it can see, so each JVM gets a PID namespace. */
class DormantIT {
    private static final String UNSHARE = "unshare --pid --fork --mount-proc --kill-child";
    private static final String LAST_PID = "/proc/sys/kernel/ns_last_pid";
    private static final boolean HAS_NAMESPACES =
            Command.of("sh", "-c", UNSHARE + " sh -c 'echo 9 >" + LAST_PID + "'").run().exit() == 0;

    @EachWriter
    void withNoProfilerTheAgentDoesNothingUntilAnAttach(Writer writer) {
        assumeTrue(HAS_NAMESPACES || !aProfilerRuns(), "a profiler is running, and a PID namespace needs root");
        Launch launch = Workloads.puppet().unattached().flags(Witness.spying(),
                "-agentpath:" + Layout.agent() + "=when=profiling,names=dotted," + writer.option());
        try (Jvm jvm = Attach.expectedBy(beside("operf-not", launch)).start()) {
            jvm.tell("work");
            Attach.agent(jvm, "when=profiling");
            Expect.none(Observe.dumpFiles(jvm.pid()), "dumps");
            Expect.none(Observe.agentThreads(pidOutside(jvm)), "threads");

            Attach.agent(jvm);
            jvm.awaitLoad("probe.Puppet.work(J)J");
            Expect.only(Observe.agentThreads(pidOutside(jvm)));
            Run run = jvm.finish();
            assertEquals("", run.result().succeeded().stderr());
            assertEquals(1, run.dump().closes());
            Expect.none(Witness.requests(run, null, "done work"), "JVMTI requests while dormant");
            assertTrue(Witness.requests(run, "done work", null).contains(Witness.LOADS_ON), run::stdout);
        }
    }

    @OnOneJdk
    @ParameterizedTest
    @ValueSource(strings = {"operf", "oprofiled", "perf", "samply"})
    void withAProfilerTheAgentIsActive(String profiler) {
        Run run = beside(profiler, Workloads.calls().options("when=profiling")).run();
        assertFalse(run.dump().named(Workloads.CALLS_RUN).isEmpty());
        assertEquals("", run.stderr());
    }

    /** Gives the JVM a neighbour of this name, which ends with it. */
    private static Launch beside(String name, Launch launch) {
        if (HAS_NAMESPACES) {
            // Inside, the JVM takes the number that unshare has outside, so its files are where the harness looks.
            launch.after("set -- " + UNSHARE + " sh -ec 'echo $(($0 - 1)) >" + LAST_PID + "; \"$@\"; exit' $$ \"$@\"")
                    // It would take the other JVMs for dead, and delete their hsperfdata files.
                    .flags("-XX:-UsePerfData");
        }
        return launch.after("""
                setpriv --pdeathsig KILL sh -c 'printf %1$s >/proc/self/comm; kill -STOP $$' &
                until read -r name </proc/$!/comm && [ "$name" = %1$s ]; do sleep 0.01; done""".formatted(name));
    }

    private static long pidOutside(Jvm jvm) {
        ProcessHandle started = ProcessHandle.of(jvm.pid()).orElseThrow();
        return Expect.only(Stream.concat(Stream.of(started), started.descendants())
                .filter(process -> process.info().command().orElse("").endsWith("/java")).toList()).pid();
    }

    private static boolean aProfilerRuns() {
        return !Command.of("sh", "-c", "grep -sxE 'operf|oprofiled|perf|samply' /proc/[0-9]*/comm")
                .run().stdout().isEmpty();
    }
}
