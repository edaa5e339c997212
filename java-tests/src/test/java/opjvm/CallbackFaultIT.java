package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.stream.Stream;
import opjvm.dump.Region;
import opjvm.harness.DumpFile;
import opjvm.harness.Expect;
import opjvm.harness.FaultyHost;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Mill;
import opjvm.harness.OnG1;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The JVM gives the callbacks something wrong, again and again. */
@OnG1
class CallbackFaultIT {
    private static final int CLASSES = 20;

    /** GetClassSignature is first called in ClassLoad, on the program's own thread. */
    static Stream<Arguments> functions() {
        return Stream.of(Writer.values()).map(writer ->
                Arguments.of(writer, writer == Writer.BUILT_IN ? "GetClassSignature" : "GetMethodName"));
    }

    @ParameterizedTest(name = "{0}, {1}")
    @MethodSource("functions")
    void anErrorIsLoggedOnce(Writer writer, String function) {
        Expect.contains(onlyWarning(writer, "HOST_FAIL", function), "JVMTI: " + function + " failed with error 110");
    }

    @ParameterizedTest(name = "{0}, {1}")
    @MethodSource("functions")
    void aPanicIsContainedAndLoggedOnce(Writer writer, String function) {
        Expect.contains(onlyWarning(writer, "HOST_NOTHING", function), "internal error, contained", "no string");
    }

    @Test
    void aStubThatIsStillBeingGeneratedIsNotRead() {
        try (Jvm jvm = FaultyHost.start(Mill.launch(), "HOST_UNFINISHED", "1")) {
            Run run = jvm.finish();
            run.result().succeeded();
            Expect.atLeast(1, FaultyHost.faults(run), "unfinished stubs");
            List<String> names = run.dump().stubs().stream().map(Region::name).toList();
            assertTrue(names.contains("Interpreter") && !names.contains("unfinished stub"), names::toString);
        }
    }

    @Test
    void onAJvmThatIsNotHotSpotTheAgentWarnsAndStaysIdle() {
        try (Jvm jvm = FaultyHost.start(Mill.launch(), "HOST_FOREIGN", "Eclipse OpenJ9 VM")) {
            jvm.tell("work");
            Run run = jvm.finish();
            assertEquals("ready\ndone work\n", run.result().succeeded().stdout());
            Expect.contains(Expect.only(run.messages("warning")), "Eclipse OpenJ9 VM, is not HotSpot");
            assertFalse(run.leftADump());
        }
    }

    private static String onlyWarning(Writer writer, String fault, String function) {
        try (Jvm jvm = FaultyHost.start(Mill.launch().writer(writer).flags("-Xcheck:jni"), fault, function)) {
            jvm.tell("compile " + CLASSES);
            jvm.tell("work");
            jvm.awaitLoad(Workloads.PUPPET_WORK);
            Run run = jvm.finish();
            assertEquals("ready\ndone compile " + CLASSES + "\ndone work\n", run.result().succeeded().stdout());
            Expect.atLeast(CLASSES, FaultyHost.faults(run), "faults");
            assertEquals(2, run.stderr().lines().count(), run::stderr);
            assertEquals(1, run.dump().closes());
            new DumpFile(writer).assertUsable(Io.bytes(run.dumpFile()));
            return Expect.only(run.messages("warning"));
        }
    }
}
