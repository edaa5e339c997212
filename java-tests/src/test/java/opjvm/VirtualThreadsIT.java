package opjvm;

import java.util.List;
import opjvm.harness.Child;
import opjvm.harness.Expect;
import opjvm.harness.Recorder;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** A few seconds of what {@link Soak} does to virtual threads. TruthIT has their shares. */
class VirtualThreadsIT {
    @ParameterizedTest
    @ValueSource(strings = {"-Xmixed", "-Xint"})
    void framesFromTheHeapAreRightOrMarkedAsMissing(String mode) {
        Recorder recorder = Recorder.withTimer();
        try (Child record = recorder.record("-e", "cpu,wall", "--", TripStacks.program().flags(mode, "-Xcheck:jni").words()).start()) {
            Recorder.awaitSamples(recorder.recording(), "Trips\\.work", 200);
            Expect.none(record.finish().succeeded().stdout().lines().filter(line -> line.startsWith("WARNING")).toList(), "JNI warnings");
        }
        for (String event : List.of("cpu", "wall")) {
            TripStacks stacks = new TripStacks();
            stacks.add(Recorder.folded(recorder.recording(), "--event", event), event);
            System.out.println(event + ": " + stacks);
            Expect.atLeast(Math.max(50, stacks.incomplete), stacks.spelled, "whole stacks of " + event + " that spell their route");
        }
    }
}
