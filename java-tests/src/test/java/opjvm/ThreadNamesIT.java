package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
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
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Profiling;
import opjvm.harness.Recorder;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Threads' names in recordings by the kernel's sampler, and by the others where they learn of threads in their own ways. */
@OnG1
class ThreadNamesIT {
    private static final String PREFIX = "a-crew-member-that-is-";
    private static final List<String> UNSHARE = List.of("unshare", "--pid", "--fork", "--mount-proc");

    private Recorder recorder = Recorder.withKernel();
    private Path recording = recorder.recording();

    private void use(String sampler) {
        recorder = Recorder.with(sampler);
        recording = recorder.recording();
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void namesThatDifferOnlyAfterTheKernelsCutAreApartInEachFormat(String sampler) {
        Applies.everywhereIf(!sampler.equals("perf"));
        use(sampler);
        String text = recorder.record("--", service(recorder.scaled(500)).words()).run().succeeded().stdout();
        assertServiceIsNamed();
        Expect.contains(text, "order-service-http-admin-1 ", "order-service-http-public-1 ");
        Expect.contains(report("firefox", "-o", "-"), "\"order-service-http-admin-1\"");

        // The kernel calls the main thread java.
        JsonObject main = thread("main");
        assertEquals("java", main.get("kernel_name").getAsString());
        assertTrue(threads("--thread", "java").contains(main));
    }

    @Test
    void aCompilerThreadHasTheNameThatTheJvmGivesOut() {
        // Compiling every method keeps the compiler busy for long enough to be sampled.
        recorder.record("--", service(1).flags("-Xcomp", "-XX:TieredStopAtLevel=1").words()).run().succeeded();
        String compiler = Jdk.FEATURE >= 26 ? "C1 CompilerThread0" : "C1 CompilerThre";
        assertTrue(threads().stream().anyMatch(thread -> name(thread).equals(compiler)), threads()::toString);
    }

    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    void threadsThatPrecedeAnAttachAreNamed(String sampler) {
        Applies.everywhereIf(!sampler.equals("perf"));
        use(sampler);
        try (Jvm jvm = service(Profiling.UNTIL_KILLED).start()) {
            ProcessHandle process = ProcessHandle.of(jvm.pid()).orElseThrow();
            Await.until(() -> process.info().totalCpuDuration().orElseThrow().toMillis() > 500, () -> "CPU time");
            recorder.record("--pid", jvm.pid(), "--duration", recorder.scaled(400) + "ms").run().succeeded();
        }
        assertServiceIsNamed();
    }

    @Test
    void renamedBriefAndOddThreadsAreNamedAfterTheJvmIsKilled() {
        try (Child child = recorder.record("--", crew().words()).start()) {
            tell(child, "odd 40", "brief 20", "other 200", "self 200", "rename-main 400");
            if (Jdk.FEATURE >= 21) {
                tell(child, "virtual 200");
            }
            ProcessHandle.of(child.pid()).orElseThrow().children()
                    .filter(process -> process.info().command().orElse("").endsWith("/java"))
                    .forEach(ProcessHandle::destroyForcibly);
            assertEquals(128 + 9, child.finish().exit());
        }
        assertSidesAreApart("brief", 100);
        assertSidesAreApart("other", 100);
        assertSidesAreApart("self", 100);
        // The main thread does not tell the kernel, so only a poll dates its rename.
        assertSidesAreApart("main", 60);

        thread("a\\u{0}\\u{a}\\u{1b}[2J\ud801\udc00\\u{d801} <&\"");
        thread("x" + "\ud801\udc00".repeat(511) + "\u2026");
        assertTrue(threads().stream().anyMatch(thread -> name(thread).equals("thread " + thread.get("tid"))));
        if (Jdk.FEATURE >= 21) {
            Expect.atLeast(10, samplesIn("left", "ForkJoinPool-1-worker-"), "samples of the carriers");
        }
    }

    @Test
    void aJvmInAPidNamespaceHasItsNamesAfterAnAttach() {
        assumeNamespaces();
        try (Child container = Command.of(UNSHARE, crew().words()).start()) {
            container.expect("ready");
            long pid = ProcessHandle.of(container.pid()).orElseThrow().children().findAny().orElseThrow().pid();
            try (Child child = recorder.record("--pid", pid).start()) {
                Recorder.awaitStart(recording);
                tell(container, "main 400", "same-id 5", "brief 20");
                container.finish().succeeded();
                child.finish().succeeded();
            }
        }
        assertSidesAreApart("brief", 100);
        assertSidesAreApart("again", 100);
        Expect.atLeast(10, samplesIn("left", "main"), "samples of the main thread");
    }

    @Test
    @OnOneJdk
    void anIdThatIsUsedAgainHasEachNameInItsTime() {
        assumeNamespaces();
        try (Child child = recorder.under(UNSHARE, "--", crew().words()).start()) {
            tell(child, "same-id 10");
            child.finish().succeeded();
        }
        assertSidesAreApart("again", 100);
        assertEquals(List.of(PREFIX + "again-left", PREFIX + "again-right"), threads("--thread", "5000").stream()
                .map(ThreadNamesIT::name).filter(name -> name.startsWith(PREFIX)).sorted().toList());
    }

    private static Launch service(int millis) {
        return Launch.of("records.Service", "names", millis).unattached();
    }

    private static Launch crew() {
        return Launch.of("probe.Crew").unattached().flags("-Xbatch", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData");
    }

    private static void assumeNamespaces() {
        Command trial = Command.of("env", UNSHARE, "sh", "-c", "echo 9 >/proc/sys/kernel/ns_last_pid");
        assumeTrue(trial.run().exit() == 0, "a PID namespace needs root");
    }

    private static void tell(Child crew, String... commands) {
        for (String command : commands) {
            crew.send(command);
            crew.expect("done " + command);
        }
    }

    private void assertServiceIsNamed() {
        JsonObject admin = Expect.only(threads("--thread", "http-admin"));
        assertEquals("order-service-http-admin-1", name(admin));
        long all = threads("--thread", admin.get("tid")).stream().mapToLong(ThreadNamesIT::samples).sum();
        Expect.atLeast(20, all, "samples of its id");
        Expect.atLeast(all * 98, samples(admin) * 100, "hundredths of a sample under its name");
        assertTrue(threads("--thread", admin.get("kernel_name").getAsString()).stream()
                .anyMatch(thread -> name(thread).equals(name(admin))));
    }

    /** At least this share of each name's work is the work that goes with it. */
    private void assertSidesAreApart(String kind, int percent) {
        for (List<String> sides : List.of(List.of("left", "right"), List.of("right", "left"))) {
            String name = PREFIX + kind + "-" + sides.get(0);
            long own = samplesIn(sides.get(0), name);
            Expect.atLeast(5, own, "samples of " + name);
            Expect.atLeast(percent, 100 * own / (own + samplesIn(sides.get(1), name)), "the right share of " + name);
        }
    }

    private long samplesIn(String method, String thread) {
        return Recorder.samples(report("folded", "--thread", thread).lines().toList(), "Crew\\." + method);
    }

    private JsonObject thread(String name) {
        List<JsonObject> all = threads();
        List<JsonObject> found = all.stream().filter(thread -> name(thread).equals(name)).toList();
        assertEquals(1, found.size(), () -> name + " in " + all);
        return found.get(0);
    }

    private List<JsonObject> threads(Object... options) {
        return JsonParser.parseString(report("json", options)).getAsJsonObject()
                .getAsJsonArray("threads").asList().stream().map(JsonElement::getAsJsonObject).toList();
    }

    private String report(String format, Object... options) {
        return Command.of(Layout.opjvm(), "report", recording, "--format", format, List.of(options))
                .run().succeeded().stdout();
    }

    private static String name(JsonObject thread) {
        return thread.get("name").getAsString();
    }

    private static long samples(JsonObject thread) {
        return thread.get("samples").getAsLong();
    }
}
