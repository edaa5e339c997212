package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;
import opjvm.dump.Dump;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.DumpFile;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.FaultyHost;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Mill;
import opjvm.harness.Native;
import opjvm.harness.Observe;
import opjvm.harness.OutputFile;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The JVM shuts down while events keep coming. A record after the close record is a fault of the dump. */
class ShutdownIT {
    enum Ending {
        MAIN_RETURNS(0),
        EXIT(7),
        HALT(9),
        SIGTERM(128 + 15);

        final int status;

        Ending(int status) {
            this.status = status;
        }
    }

    static Stream<Arguments> endings() {
        return Stream.of(Writer.values()).flatMap(writer -> Stream.of(Ending.values()).map(e -> Arguments.of(writer, e)));
    }

    @ParameterizedTest(name = "{0}, {1}")
    @MethodSource("endings")
    void inACompileStormTheDumpIsCompleteAndClosed(Writer writer, Ending ending) {
        OutputFile dump = new DumpFile(writer);
        try (Mill mill = Mill.start(dump, Mill.launch())) {
            mill.tell("compile 20");
            mill.tell("storm");
            Run run = end(mill, ending);
            assertEquals("ready\ndone compile 20\ndone storm\n", run.stdout());
            assertEquals("", run.stderr());
            Expect.none(Mill.missing(20, dump.symbols(mill.bytes())), "methods lost");
            dump.assertUsable(mill.bytes());
            dump.assertClosed(mill.bytes());
        }
    }

    @ParameterizedTest
    @EnumSource
    void loadsThatAreStillInTheJvmsQueueReachTheDump(Ending ending) {
        assertQueuedLoadsAreKept(ending, mill -> {});
    }

    /** The code log and the exit both listen to the ends of threads. */
    @Test
    void soTheyDoAfterACodeLogHasComeAndGone() {
        assertQueuedLoadsAreKept(Ending.MAIN_RETURNS, mill -> {
            Attach.agent(mill.process().pid(), "output=codelog", "dir=" + Scratch.folder("log"));
            Attach.agent(mill.process().pid(), "stop", "output=codelog");
        });
    }

    @Test
    void methodsAreNotReplayedOnceAllHaveBeenReported() {
        try (Mill mill = Mill.start(new DumpFile(Writer.BUILT_IN), onlyGeneratedCode().options("debug"))) {
            mill.tell("compile 20");
            Await.until(() -> Mill.missing(20, new DumpFile(Writer.BUILT_IN).symbols(mill.bytes())).isEmpty(), () -> "the loads");
            Expect.contains(mill.finish().stderr(), "so they are not replayed");
        }
    }

    @Test
    void aReplayedMethodThatAnOlderUnloadHasRemovedIsWrittenAgain() {
        Jdk.assumeAtLeast(9, "unload events");
        try (Jvm jvm = FaultyHost.start(onlyGeneratedCode(), "HOST_OVERTAKEN", "1")) {
            jvm.tell("compile 3");
            Await.until(() -> Observe.dump(jvm).methods().stream().filter(method -> method.name().contains("applyAsLong")).count() >= 3,
                    () -> "the loads");
            Dump dump = jvm.finish().dump();
            Region removed = Expect.only(dump.unloads().stream().filter(Region::isMethod).toList());
            assertEquals(Optional.of(removed.name()), Optional.ofNullable(dump.live().get(removed.start())).map(Region::name));
        }
    }

    /** Nothing else is compiled, so no late load calls for a replay. */
    private static Launch onlyGeneratedCode() {
        return Mill.launch().flags("-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,demo.Gen*::*");
    }

    private static void assertQueuedLoadsAreKept(Ending ending, Consumer<Mill> prelude) {
        OutputFile dump = new DumpFile(Writer.BUILT_IN);
        Launch launch = Attach.expectedBy(Mill.launch()).flags("-agentpath:" + Native.withJni("slow_agent.c"));
        try (Mill mill = Mill.start(dump, launch)) {
            prelude.accept(mill);
            mill.tell("compile 20");
            end(mill, ending);
            Expect.none(Mill.missing(20, dump.symbols(mill.bytes())), "methods lost");
        }
    }

    private static Run end(Mill mill, Ending ending) {
        switch (ending) {
            case MAIN_RETURNS -> {}
            case EXIT -> mill.process().send("exit");
            case HALT -> mill.process().send("halt");
            case SIGTERM -> {
                // Or main would see its input end, and race the signal for the exit status.
                mill.process().send("sleep");
                mill.signal("TERM");
            }
        }
        Run run = mill.finish();
        assertEquals(ending.status, run.result().exit(), run.result()::toString);
        return run;
    }

    /** HotSpot sends such events only now and then, so the host sends them for certain. */
    @EachWriter
    void eventsAfterTheCloseAreIgnored(Writer writer) {
        try (Jvm jvm = FaultyHost.start(Mill.launch().writer(writer), "HOST_LATE", "1")) {
            Run run = jvm.finish();
            assertEquals("ready\n", run.result().succeeded().stdout());
            assertEquals("host: " + FaultyHost.faults(run) + "\n", run.stderr());
            Expect.atLeast(1, run.dump().named("during shutdown").size(), "stubs from before the close");
            Expect.none(run.dump().named("after shutdown"), "stubs from after the close");
            assertEquals(1, run.dump().closes());
            new DumpFile(writer).assertUsable(Io.bytes(run.dumpFile()));
        }
    }
}
