package opjvm;

import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.List;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Perf;
import opjvm.harness.Recorder;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** The kernel dates samples by the host's clock, whatever a time namespace shows to the JVM or to {@code opjvm}. */
@OnOneJdk
class TimeNamespaceIT {
    private static final List<String> UNSHARE = List.of("unshare", "--time", "--monotonic", "100000", "--boottime", "200000", "--fork");

    @BeforeEach
    void assumeNamespaces() {
        assumeTrue(Command.of("env", UNSHARE, "true").run().exit() == 0, "a time namespace needs root and Linux 5.6");
    }

    @ParameterizedTest
    @CsvSource({"kernel, false", "kernel, true", "timer, false"})
    void interpretedFramesHaveNames(String sampler, boolean isRecorderInside) {
        Recorder recorder = Recorder.with(sampler);
        List<Object> java = Launch.of("demo.Hot", recorder.scaled(300)).unattached().flags("-Xint").words();
        (isRecorderInside ? recorder.under(UNSHARE, "--", java) : recorder.record("--", UNSHARE, java)).run().succeeded();
        List<String> stacks = Recorder.folded(recorder.recording());
        Expect.atLeast(20, Recorder.samples(stacks, "demo.Hot.main[^;]*;demo.Hot.outer"), "named samples");
    }

    @Test
    void perfNamesCodeFromTheJitdump() {
        Launch launch = Launch.compiling("demo.Hot", "outer", 1, 200).options("output=jitdump");
        List<Perf.Row> rows = new Perf().record(launch.after("exec " + String.join(" ", UNSHARE) + " \"$@\"")).inject().rows();
        assertTrue(rows.stream().anyMatch(row -> row.symbol().contains("outer") && row.samples() >= 20), rows::toString);
    }
}
