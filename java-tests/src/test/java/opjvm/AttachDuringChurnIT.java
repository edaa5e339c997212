package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import opjvm.dump.Dump;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Observe;
import opjvm.harness.Scratch;
import opjvm.harness.Witness;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;

/** An attach replays the code cache while older loads and unloads of the same addresses are still queued. */
class AttachDuringChurnIT {
    private static final int ROUNDS = 2;

    @EachWriter
    void nothingOverlapsAndNoLiveMethodIsDropped(Writer writer) {
        Path gate = Scratch.folder("gate").resolve("closed");
        Launch launch = Workloads.turnover().unattached()
                .flags("-XX:ReservedCodeCacheSize=4m", Witness.stallingWhile(gate));
        try (Jvm jvm = Attach.expectedBy(launch).start()) {
            List<Region> loads = new ArrayList<>();
            for (int round = 1; round <= ROUNDS; round++) {
                Io.call(() -> Files.createFile(gate));
                jvm.tell("start");
                jvm.tell("pause");
                jvm.tell("start");
                Attach.agent(jvm, writer.option());
                assertTrue(gate.toFile().delete());
                jvm.tell("pause");
                jvm.tell("start");
                jvm.tell("pause");
                checkLiveMethods(jvm, 900_000 + round);

                jvm.tell("start");
                Attach.agent(jvm, "stop");
                jvm.tell("pause");
                Dump dump = Observe.closedDump(Layout.dumpOf(jvm.pid()));
                // Each is compiled once, so a second load means that it was dropped and came back.
                Set<String> names = new HashSet<>();
                Expect.none(generated(dump.loads()).filter(load -> !names.add(load.name())).toList(), "repeats");
                loads.addAll(dump.loads());
            }
            assertEquals("", jvm.finish().result().succeeded().stderr());
            Expect.atLeast(1, reuses(loads), "addresses that were used again");
        }
    }

    /** Checks the open dump, since the replay at its close would make up for a dropped method. */
    private static void checkLiveMethods(Jvm jvm, int marker) {
        Set<Witness.Code> live = Witness.compiledMethods(jvm);
        // Events come in order: once this one is written, so is every earlier one.
        jvm.tell("keep " + marker);
        jvm.awaitLoad(Workloads.generated(marker));
        Dump dump = Observe.dump(jvm);
        live.retainAll(Witness.compiledMethods(jvm));
        Expect.atLeast(50, live.size(), "live methods");
        Expect.none(Witness.missingFrom(dump, live), "live methods that the dump lacks");
    }

    private static Stream<Region> generated(List<Region> regions) {
        return regions.stream().filter(region -> region.name().matches("Ldemo/Gen\\d+;applyAsLong.*"));
    }

    private static long reuses(List<Region> loads) {
        return generated(loads).map(Region::name).distinct().count()
                - generated(loads).map(Region::start).distinct().count();
    }
}
