package opjvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Region;
import opjvm.harness.AgentLog;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.DumpFile;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Layout;
import opjvm.harness.Mill;
import opjvm.harness.OnG1;
import opjvm.harness.OnOneJdk;
import opjvm.harness.OutputFile;
import opjvm.harness.Run;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** Another process holds the dump's lock, as opjitconv does while it copies the file. */
@Execution(ExecutionMode.CONCURRENT)
@OnG1
class HeldLockIT {
    private static final int LONG_NAME = 60_000;
    /** With long names, more than 64 MiB. */
    private static final int FLOOD = 1200;

    @EachWriter
    @OnOneJdk
    void recordsWaitWhileTheProgramRunsOn(Writer writer) throws InterruptedException {
        OutputFile dump = new DumpFile(writer);
        AgentLog log = new AgentLog();
        try (Mill mill = Mill.start(dump, Mill.launch().options("debug", log.option()))) {
            try (Child holder = lock(mill)) {
                byte[] before = mill.bytes();
                mill.tell("compile 300");
                Await.until(() -> Mill.missing(300, log.loads()).isEmpty(), () -> "the loads to reach the agent");
                Thread.sleep(2000);
                assertArrayEquals(before, mill.bytes(), "written under the lock");
                holder.finish().succeeded();
            }
            // While the JVM runs, so that the replay at exit cannot make up for a loss.
            Await.until(() -> Mill.missing(300, dump.symbols(mill.bytes())).isEmpty(), () -> "the waiting records");
            assertEquals("ready\ndone compile 300\n", mill.finish().result().succeeded().stdout());
            assertEquals(List.of(), log.warnings());
            assertEquals(log.loads().stream().sorted().toList(), dump.symbols(mill.bytes()).stream().sorted().toList());
            dump.assertUsable(mill.bytes());
            dump.assertClosed(mill.bytes());
        }
    }

    /** The library releases the lock after each load, so another process can get it before those loads have their lines. */
    @Test
    @OnOneJdk
    void linesThatBypassTheLibraryOutlastALockThatComesAndGoes() {
        Path folder = Writer.STAND_IN.library().orElseThrow().getParent();
        try (Jvm jvm = Mill.launch().options("debug").env("LD_LIBRARY_PATH", folder).start()) {
            jvm.process().expect("ready");
            Await.until(() -> jvm.process().stderrSoFar().contains("with libopagent ("), () -> "libopagent");
            String loop = "exec 3<\"$0\"; while flock 3; do flock -u 3; done";
            try (Child holder = Command.of("sh", "-c", loop, Layout.dumpOf(jvm.pid())).start()) {
                jvm.tell("compile 300");
                holder.kill();
            }
            List<Region> loads = jvm.finish().dump().loads();
            List<String> withLines = loads.stream().filter(load -> !load.lines().isEmpty()).map(Region::name).toList();
            Expect.none(Mill.missing(300, withLines), "methods without lines");
        }
    }

    /** On every JDK, since a thread of the agent's own joins the JVM for the replay. */
    @Test
    void past64MiBAReplayCatchesUp() {
        overflow(new DumpFile(Writer.BUILT_IN));
    }

    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"STAND_IN", "LIBOPAGENT", "FOUND_LIBOPAGENT"})
    @OnOneJdk
    void past64MiBAReplayCatchesUpThroughTheLibrary(Writer writer) {
        overflow(new DumpFile(writer));
    }

    @EachWriter
    @OnOneJdk
    void exitWaitsForALockThatIsReleasedInTime(Writer writer) throws InterruptedException {
        OutputFile dump = new DumpFile(writer);
        try (Mill mill = Mill.start(dump, Mill.launch()); Child holder = lock(mill)) {
            mill.tell("compile 50");
            mill.process().send("exit");
            Thread.sleep(500);
            holder.finish().succeeded();
            Run run = mill.finish();
            assertEquals(7, run.result().exit(), run.result()::toString);
            assertEquals("", run.stderr());
            Expect.none(Mill.missing(50, dump.symbols(mill.bytes())), "methods lost");
            dump.assertClosed(mill.bytes());
        }
    }

    @EachWriter
    @OnOneJdk
    void exitGivesUpOnALockThatStaysHeld(Writer writer) {
        OutputFile dump = new DumpFile(writer);
        try (Mill mill = Mill.start(dump, Mill.launch())) {
            Await.until(() -> !dump.symbols(mill.bytes()).isEmpty(), () -> "the first records");
            try (Child holder = lock(mill)) {
                byte[] before = mill.bytes();
                mill.tell("compile 50");
                long start = System.nanoTime();
                Run run = mill.finish();
                Expect.atLeast(5000, (System.nanoTime() - start) / 1_000_000, "milliseconds that exit waited");
                assertEquals("ready\ndone compile 50\n", run.result().succeeded().stdout());
                Expect.contains(Expect.only(run.messages("warning")), "records were lost", mill.file().toString());
                assertArrayEquals(before, mill.bytes(), "written under the lock");
                holder.finish().succeeded();
            }
            dump.assertUsable(mill.bytes());
        }
    }

    private static void overflow(OutputFile dump) {
        AgentLog log = new AgentLog();
        String flood = "compile " + FLOOD + " " + LONG_NAME;
        try (Mill mill = Mill.start(dump, Mill.launch().options(log.option()))) {
            try (Child holder = lock(mill)) {
                long before = mill.size();
                mill.tell(flood);
                Await.until(() -> !log.warnings().isEmpty(), () -> "the warning");
                assertEquals(before, mill.size(), "written under the lock");
                holder.finish().succeeded();
            }
            // While the JVM runs, so that it is not the replay at exit that catches up.
            Await.until(() -> mill.size() > FLOOD * LONG_NAME
                    && Mill.missing(FLOOD, dump.symbols(mill.bytes())).isEmpty(), () -> "the replay");
            assertEquals("ready\ndone " + flood + "\n", mill.finish().result().succeeded().stdout());
            Expect.contains(Expect.only(log.warnings()), "records were lost", "64 MiB", mill.file().toString());
            byte[] bytes = mill.bytes();
            assertEquals(FLOOD, dump.symbols(bytes).stream().filter(name -> name.length() > LONG_NAME).count());
            dump.assertUsable(bytes);
            dump.assertClosed(bytes);
        }
    }

    /** The lock is held until the process is finished. */
    private static Child lock(Mill mill) {
        Child holder = Command.of("flock", mill.file(), "sh", "-c", "echo locked; exec cat").start();
        holder.expect("locked");
        return holder;
    }
}
