package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Makes the recordings whose pages the tests in {@code browser/} drive. */
@OnOneJdk
@Isolated("a browser takes both cores, and would starve the programs that other tests record")
class PageIT {
    private static final String HOSTILE = "</script><!--<img src=x onerror=console.error(1)>'\"&amp;";
    /** It is no whole number of hours from UTC, and the browser's own is not it. */
    private static final String TIME_ZONE = "<+0545>-05:45";
    private static final Map<String, String> ENVIRONMENT = new HashMap<>();

    @BeforeAll
    static void record() throws IOException {
        ENVIRONMENT.putAll(Map.of("CHROMIUM", Programs.require("chromium").toString(), "OPJVM", Layout.opjvm().toString(),
                "OPJVM_TZ", TIME_ZONE, "HOSTILE", HOSTILE, "RELEASED", CompatibilityIT.unpack("operf").toString()));
        record("PHASES", Recorder.withKernel(), phases(600, 2000), "--keep-command");
        record("EARLIER", Recorder.withKernel(), phases(2000, 200), "--keep-command");
        record("JAVAC", Recorder.withKernel(), javac(2000), "--frequency", 1999);
        record("DEEP", Recorder.withTimer(), Launch.of("records.Deep", 40, 500).unattached());
        record("CONTENDS", Recorder.withTimer(), Launch.of("records.Service", "contends", 1500).unattached(), "-e", "wall");
        record("STALL", Recorder.withTimer(), Launch.of("records.Troubles", "stall", 2500).unattached(), "-e", "cpu,wall");

        Recorder store = Recorder.withTimer();
        Path days = Files.createFile(store.home.resolve("days"));
        store.environment.putAll(Map.of("SHIFTED_CLOCK", days.toString(), "LD_PRELOAD", Native.library("shifted_clock.c", "clock.so").toString()));
        for (String shift : List.of("", "..")) {
            Files.writeString(days, shift);
            record("STORE", store, javac(300), "--max-size", "10M", "-o", store.recording());
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"graph", "methods", "time", "diff"})
    void inChromium(String tests) {
        run(tests, Map.of());
    }

    @Test
    void itIsAccessibleAndWorksInFirefox() {
        run("access", Map.of("FIREFOX", Programs.require("firefox-esr").toString()));
    }

    /** No collection runs in so brief a program, so nothing is live. */
    @Test
    void aRecordingWhoseFirstEventIsEmptyHasAPage() {
        Recorder recorder = Recorder.withTimer();
        Result result = recorder.record("-e", "live,wall", "--", Launch.of("records.Deep", 1, 100).unattached().words()).run().succeeded();
        Expect.contains(result.stderr(), "no collection has run");
        Expect.contains(result.stdout(), "report.html: open it in a browser");
    }

    private static void run(String tests, Map<String, String> more) {
        Path script = Layout.workloadSources().resolveSibling("browser/" + tests + ".test.js");
        Command.of(Programs.require("node"), "--test-reporter=dot", script).env(ENVIRONMENT).env(more).run().succeeded();
    }

    private static void record(String name, Recorder recorder, Launch program, Object... options) {
        recorder.environment.put("TZ", TIME_ZONE);
        recorder.record(List.of(options), "--", program.words()).run().succeeded();
        ENVIRONMENT.put(name, recorder.recording().toString());
    }

    private static Launch javac(int millis) {
        return Launch.of("real.Javac", millis, "-proc:none", "-d", Scratch.folder("classes"),
                Workloads.source("hard/Detours.java"), Workloads.source("probe/Held.java")).unattached();
    }

    private static Launch phases(int warmUpMillis, int hotMillis) throws IOException {
        // Only the verifier objects to such a method's name.
        return Launch.of("records.Phases", warmUpMillis, hotMillis, HOSTILE).unattached()
                .flags("-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote").classPathFirst(withHostileMethod());
    }

    /** A folder with a copy of {@code Phases} whose {@code warmUp} has another name. A class file has each name after its length. */
    private static Path withHostileMethod() throws IOException {
        Path folder = Scratch.folder("hostile"), file = Path.of("records/Phases.class");
        String original = Files.readString(Layout.workloadClasses().resolve(file), ISO_8859_1), name = "w" + HOSTILE;
        Files.createDirectory(folder.resolve("records"));
        Files.writeString(folder.resolve(file), original.replace("\6warmUp", (char) name.length() + name), ISO_8859_1);
        return folder;
    }
}
