package opjvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.Arrays;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.harness.Command;
import opjvm.harness.EachWriter;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Layout;
import opjvm.harness.Run;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class LifeCycleIT {
    @EachWriter
    void theDumpGrowsWhileTheJvmRunsAndClosesOnceWhenMainReturns(Writer writer) {
        try (Jvm jvm = Workloads.puppet().writer(writer).start()) {
            jvm.tell("work");
            jvm.awaitLoad(Workloads.PUPPET_WORK);
            assertEquals(0, Dump.parse(Io.bytes(Layout.dumpOf(jvm.pid()))).closes());
            Run run = jvm.finish();
            run.result().succeeded();
            assertEquals(1, run.dump().closes());
        }
    }

    @EachWriter
    void systemExitClosesOnceAndKeepsItsStatus(Writer writer) {
        try (Jvm jvm = Workloads.puppet().writer(writer).start()) {
            jvm.process().send("work\nexit");
            Run run = jvm.finish();
            assertEquals(7, run.result().exit(), run.result()::toString);
            assertEquals(1, run.dump().closes());
            assertFalse(run.dump().named(Workloads.PUPPET_WORK).isEmpty());
        }
    }

    @Test
    void theLibraryExportsOnlyTheEntryPoints() {
        String symbols = Command.of("nm", "--dynamic", "--defined-only", "--portability", Layout.agent())
                .run().succeeded().stdout();
        assertEquals(List.of("Agent_OnAttach", "Agent_OnLoad", "Agent_OnUnload"),
                symbols.lines().map(line -> line.split(" ")[0]).sorted().toList());
    }

    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"STAND_IN", "LIBOPAGENT"})
    void theBuiltInHeaderIsTheLibrarys(Writer library) {
        assertArrayEquals(headerWithoutTime(library), headerWithoutTime(Writer.BUILT_IN));
    }

    private static byte[] headerWithoutTime(Writer writer) {
        byte[] dump = Io.bytes(Workloads.puppet().writer(writer).run().dumpFile());
        byte[] header = Arrays.copyOf(dump, ByteBuffer.wrap(dump).order(ByteOrder.nativeOrder()).getInt(8));
        // The four bytes before the time are a C struct's padding.
        Arrays.fill(header, 20, 32, (byte) 0);
        return header;
    }
}
