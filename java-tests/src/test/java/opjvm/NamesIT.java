package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.dump.Region;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class NamesIT {
    @EachWriter
    void hotMethodsAndStubsAreNamedAndCarryTheirCode(Writer writer) {
        Dump dump = Launch.of("demo.Hot", 200).flags("-Xbatch").writer(writer).run().dump();
        assertFalse(dump.last("Ldemo/Mixer;mix(J)J").lines().isEmpty());
        Expect.none(dump.methods().stream().filter(method -> method.code().length != method.size()).toList(),
                "methods without their code");
        Expect.only(dump.named("Interpreter"));
        // HotSpot reports this one only in a replay.
        Expect.only(dump.named("jni_fast_GetIntField"));
    }

    @Test
    void dottedNamesApplyToEveryMethod() {
        Dump dump = Workloads.calls().options("names=dotted").run().dump();
        assertEquals("demo/Calls.java", dump.last("demo.Calls.run(J)J").lines().get(0).file());
        assertFalse(dump.named("java.lang.Object.<init>()V").isEmpty());
        Expect.none(dump.methods().stream().filter(region -> region.name().matches("L[a-z]+/.*")).toList(),
                "methods in the JVM's spelling");
    }

    @EachWriter
    void modifiedUtf8BecomesUtf8(Writer writer) {
        Dump dump = Launch.of("probe.Names").flags("-Xbatch").writer(writer).run().dump();
        assertFalse(dump.named("Lprobe/Names;caf\u00e9\u4e16\ud801\udc00(J)J").isEmpty());
    }

    @ParameterizedTest
    @ValueSource(strings = {"-g:none", "-g:source", "-g:lines"})
    void codeWithoutDebugInformationIsStillNamed(String debugFlag) {
        Path classes =
                Workloads.compile(debugFlag, Workloads.source("demo/Calls.java"), Workloads.source("demo/Relay.java"));
        Run run = Workloads.calls().classPathFirst(classes).run();
        Region method = run.dump().last(Workloads.CALLS_RUN);
        assertEquals(method.size(), method.code().length);
        assertEquals(List.of(), method.lines());
        assertEquals("", run.stderr());
    }
}
