package opjvm;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Operf;
import opjvm.harness.Perf;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Tiers survive the demanglers of the real profilers. */
@Isolated("operf deletes the dumps of JVMs that have ended")
class TierReportsIT {
    @OnOneJdk
    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', value = {"jvm|long demo.Hot.outer(long, int)~c2", "dotted|demo.Hot.outer(JI)J~c2"})
    void opreportShowsTheTier(String names, String symbol) {
        Expect.contains(Operf.profile(hot(names)).report("opreport", "-l"), " " + symbol);
    }

    @OnOneJdk
    @ParameterizedTest(name = "{0}")
    @CsvSource(delimiter = '|', value = {"jvm|demo.Hot.outer~c2(long, int)", "dotted|demo.Hot.outer~c2(JI)J"})
    void perfReportShowsTheTier(String names, String symbol) {
        Perf perf = new Perf().record(hot(names).options("output=jitdump")).inject();
        List<String> symbols = perf.rows().stream().map(Perf.Row::symbol).toList();
        assertTrue(symbols.contains(symbol), symbols::toString);
    }

    private static Launch hot(String names) {
        return Launch.of("demo.Hot", 700).options("tiers=yes", "names=" + names)
                .flags("-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,demo.Hot::outer");
    }
}
