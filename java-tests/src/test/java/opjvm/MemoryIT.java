package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.Observe;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;

/**
 * The agent's memory on demo.Churn, after few classes and after many. For the full sizes, and to see the figures:
 * {@code -Dit.test=MemoryIT -Dchurn.few=5000 -Dchurn.many=50000}
 */
class MemoryIT {
    private static final int FEW = Integer.getInteger("churn.few", 600);
    private static final int MANY = Integer.getInteger("churn.many", 3000);
    private static final long MIB = 1 << 20;

    private static long floor;

    /** The whole process's resident bytes, and what the agent's own code holds on the heap. */
    private record Usage(long resident, long blocks, long bytes) {}

    @EachWriter
    void memoryFollowsLiveClassesAndStaysNearTheFloor(Writer writer) {
        Path meter = Scratch.folder("meter").resolve("held");
        Launch launch = steady().writer(writer).env("HEAP_METER", meter)
                .env("LD_PRELOAD", Native.library("heap_meter.c", "heap_meter.so") + ":" + Layout.agent());
        Usage few;
        Usage many;
        try (Jvm jvm = launch.start()) {
            few = churn(jvm, FEW, 900_010, meter);
            many = churn(jvm, MANY - FEW, 900_020, meter);
            Run run = jvm.finish();
            assertEquals("", run.result().succeeded().stderr());
            Expect.atLeast(MANY * 9L / 10, run.dump().methods().size(), "methods");
        }
        String figures = "%s: %s at %d classes, %s at %d; floor %d".formatted(writer, few, FEW, many, MANY, floor());
        if (System.getProperty("churn.many") != null) {
            System.out.println(figures);
        }
        Expect.atLeast(100, few.blocks, "blocks that the meter saw");
        assertTrue(many.resident - floor() < 10 * MIB, figures);
        // The JDK's own methods that turn hot meanwhile take some blocks. A leak takes at least one for each class.
        assertTrue(many.blocks - few.blocks < (MANY - FEW) / 4, figures);
        // How far the two write buffers have grown depends on timing.
        assertTrue(many.bytes - few.bytes < MIB, figures);
    }

    /** A heap that is resident from the start, and no C2, whose arenas come and go by the megabyte. */
    private static Launch steady() {
        return Workloads.turnover().flags("-Xms32m", "-Xmx32m", "-XX:+AlwaysPreTouch", "-XX:ReservedCodeCacheSize=8m");
    }

    private static Usage churn(Jvm jvm, int classes, int marker, Path meter) {
        jvm.tell("churn " + classes);
        // The JVM reports freed classes late, and the agent forgets them at its next event.
        for (int last = marker + 2; marker < last; marker++) {
            jvm.tell("collect");
            jvm.tell("keep " + marker);
            jvm.awaitLoad(Workloads.generated(marker));
        }
        ByteBuffer held = ByteBuffer.wrap(Io.bytes(meter)).order(ByteOrder.nativeOrder());
        return new Usage(Observe.residentBytes(jvm.pid()), held.getLong(), held.getLong());
    }

    /** The resident bytes under an agent that takes the same code events and does nothing. */
    private static long floor() {
        if (floor == 0) {
            try (Jvm jvm = steady().unattached().flags("-agentpath:" + Native.withJni("floor_agent.c")).start()) {
                jvm.tell("churn " + MANY);
                jvm.tell("collect");
                floor = Observe.residentBytes(jvm.pid());
            }
        }
        return floor;
    }
}
