package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import opjvm.harness.AgentLog;
import opjvm.harness.Applies;
import opjvm.harness.Await;
import opjvm.harness.DumpFile;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Mill;
import opjvm.harness.OnG1;
import opjvm.harness.OutputFile;
import opjvm.harness.Run;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** The JVM ends in a compile storm, and the agent gets no notice. */
@OnG1
class SuddenDeathIT {
    /** A busy machine can keep the writer off the processor for 100 ms, but not in most runs. */
    private static final int TOO_MANY_LOSSY_RUNS = 3;

    enum Death {
        SIGKILL(128 + 9),
        CRASH(128 + 6),
        OUT_OF_MEMORY(3);

        final int status;

        Death(int status) {
            this.status = status;
        }

        void strike(Mill mill) {
            switch (this) {
                case SIGKILL -> ProcessHandle.of(mill.process().pid()).orElseThrow().destroyForcibly();
                case CRASH -> mill.process().send("crash");
                case OUT_OF_MEMORY -> mill.process().send("exhaust");
            }
        }
    }

    static Stream<Arguments> deaths() {
        return OutputFile.all().flatMap(file -> Stream.of(Death.values()).map(death -> Arguments.of(file, death)));
    }

    @ParameterizedTest(name = "{0}, {1}")
    @MethodSource("deaths")
    void everyLoadDelivered100MillisecondsEarlierIsInTheFile(OutputFile file, Death death) throws InterruptedException {
        Applies.everywhereIf(file instanceof DumpFile);
        for (int complete = 0, lossy = 0; complete <= lossy; ) {
            List<String> lost = lostIn(file, death);
            if (lost.isEmpty()) {
                complete++;
            } else if (++lossy == TOO_MANY_LOSSY_RUNS) {
                Expect.none(lost, "loads lost");
            }
        }
    }

    private static List<String> lostIn(OutputFile file, Death death) throws InterruptedException {
        AgentLog log = new AgentLog();
        Launch launch = Mill.launch().options("debug", log.option()).after("ulimit -c 0")
                .flags("-XX:+ExitOnOutOfMemoryError", "-XX:+SuppressFatalErrorMessage");
        try (Mill mill = Mill.start(file, launch)) {
            mill.tell("compile 20");
            mill.tell("storm");
            Await.until(() -> Mill.missing(20, log.loads()).isEmpty(), () -> "the loads to reach the agent");
            List<String> lost = new ArrayList<>(log.loads());
            Thread.sleep(100);
            death.strike(mill);
            Run run = mill.finish();
            assertEquals(death.status, run.result().exit(), run.result()::toString);
            assertEquals(List.of(), log.warnings());
            file.symbols(mill.bytes()).forEach(lost::remove);
            return lost;
        }
    }
}
