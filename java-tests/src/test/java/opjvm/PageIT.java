package opjvm;

import java.nio.file.Path;
import java.util.Map;
import opjvm.harness.Command;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import org.junit.jupiter.api.Test;

/** Makes the recordings whose pages {@code browser/page.test.js} drives in Chromium. */
@OnOneJdk
class PageIT {
    private static final String HOSTILE = "</script><!--<img src=x onerror=console.error(1)>'\"&amp;";

    @Test
    void everyViewWorksInARealBrowser() {
        Path chromium = Programs.require("chromium");
        Path script = Layout.workloadSources().resolveSibling("browser/page.test.js");
        Command.of(Programs.require("node"), "--test-reporter=dot", script).env(Map.of(
                "CHROMIUM", chromium.toString(),
                "OPJVM", Layout.opjvm().toString(),
                "HOSTILE", HOSTILE,
                "RECORDING", record(600, 2000).toString(),
                "EARLIER", record(2000, 200).toString(),
                "RELEASED", CompatibilityIT.unpack("operf").toString())).run().succeeded();
    }

    private static Path record(int warmUpMillis, int hotMillis) {
        Recorder recorder = Recorder.withKernel();
        recorder.record("--", Launch.of("records.Phases", warmUpMillis, hotMillis, HOSTILE).unattached().words()).run().succeeded();
        return recorder.recording();
    }
}
