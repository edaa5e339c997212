package opjvm;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongFunction;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import opjvm.dump.Samples.Frame;
import opjvm.dump.Samples.Sample;
import opjvm.harness.Applies;
import opjvm.harness.EachSamplerAndStart;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.OnG1;
import opjvm.harness.Profiling;
import opjvm.harness.Programs;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** In other people's programs, nearly every stack with a Java frame is whole and named throughout. */
@OnG1
class RealProgramsIT {
    private static final long MILLIS = 1500;

    @EachSamplerAndStart
    void javac(Profiling profiling) {
        Applies.everywhereIf(profiling == Profiling.FROM_LAUNCH);
        check("javac", profiling, millis -> Launch.of("real.Javac", millis, "-proc:none", "-d", Scratch.folder("classes"),
                Workloads.source("hard/Detours.java"), Workloads.source("probe/Held.java")).unattached().words());
    }

    @ParameterizedTest
    @EnumSource
    void aDatabase(Profiling profiling) {
        Applies.everywhereIf(profiling == Profiling.BY_PID);
        check("H2", profiling, millis -> Workloads.database(millis).unattached().words());
    }

    @EachSamplerAndStart
    void anotherLanguage(Profiling profiling) {
        Applies.everywhereIf(profiling == Profiling.FROM_LAUNCH);
        check("Clojure", profiling, millis -> Launch.of("clojure.main", Workloads.source("real/words.clj"), millis)
                .classPathFirst(Workloads.jars("/org/clojure/")).unattached().words());
    }

    /** It needs only the plugins that have just built these tests. To be joined, it builds the project again and again. */
    @EachSamplerAndStart
    void aMavenBuild(Profiling profiling) {
        Applies.everywhereIf(profiling == Profiling.BY_PID);
        Path pom = Scratch.folder("project").resolve("pom.xml");
        Io.call(() -> Files.writeString(pom, """
                <project>
                  <modelVersion>4.0.0</modelVersion>
                  <groupId>demo</groupId><artifactId>demo</artifactId><version>1</version>
                  <properties>
                    <maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>
                  </properties>
                  <build><sourceDirectory>%s</sourceDirectory></build>
                </project>""".formatted(Workloads.source("hard"))));
        check("Maven", profiling, millis -> Stream.<Object>concat(
                Stream.of("env", "JAVA_HOME=" + Jdk.HOME, Programs.require("mvn"), "--offline", "--quiet", "--file", pom,
                        "-Dmaven.repo.local=" + System.getProperty("maven.repository")),
                IntStream.range(0, millis == Profiling.UNTIL_KILLED ? 1000 : 1).mapToObj(run -> System.getProperty("compiler.goal") + "@" + run)).toList());
    }

    private static void check(String name, Profiling profiling, LongFunction<List<Object>> program) {
        List<Sample> samples = profiling.record(MILLIS, program).where(sample -> sample.frames().stream().anyMatch(Frame::isJava));
        profiling.assertShare(name, 99, samples, Sample::isWhole);
    }
}
