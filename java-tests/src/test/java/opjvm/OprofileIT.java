package opjvm;

import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Operf;
import opjvm.harness.Writer;
import org.junit.jupiter.api.parallel.Isolated;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** The whole way, with the real OProfile. */
@Isolated("operf deletes the dumps of JVMs that have ended")
class OprofileIT {
    private static final String OUTER = "long demo.Hot.outer(long, int)";

    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"BUILT_IN", "LIBOPAGENT", "FOUND_LIBOPAGENT"})
    void theTimeIsInTheHotMethodAndOnTheLinesInlinedIntoIt(Writer writer) {
        // Long enough to dwarf the start-up, which under ZGC is a third of a second.
        Operf profile = Operf.profile(Launch.of("demo.Hot", 6000).writer(writer));

        String symbols = profile.report("opreport", "-l");
        show(writer, "opreport -l", symbols.lines().filter(line -> line.matches("(samples|\\d+) .*")).limit(4));
        double inOuter = percent(symbols, "(?m)^\\d+\\s+([\\d.]+)\\s.*" + Pattern.quote(OUTER));
        assertTrue(inOuter > 90, symbols);

        String source = profile.report("opannotate", "--source", "--search-dirs=" + Layout.workloadSources());
        show(writer, "opannotate --source",
                source.lines().filter(line -> line.matches(".*for file.*demo/.*|\\s*\\d+ +[\\d.]+ :.*")));
        double inMixer = percent(source, "for file : \"[^\"]*demo/Mixer.java\"[\\s*]+\\d+\\s+([\\d.]+)");
        assertTrue(inMixer > 0.8 * inOuter, source);
        assertTrue(percent(source, "(?m)^\\s*\\d+\\s+([\\d.]+) :\\s+x (?:= x \\*|\\^= x >>>)") > 0.5 * inOuter, source);

        String assembly = profile.report("opannotate", "--assembly", "--threshold=10");
        Expect.contains(assembly, OUTER);
        // Mixer.mix multiplies, and no other hot code does.
        List<String> multiplies = assembly.substring(assembly.indexOf(OUTER)).lines()
                .filter(line -> line.matches(".*:\\s*\\p{XDigit}+:\\s+(imul|mul|madd)\\s.*")).toList();
        show(writer, "opannotate --assembly", multiplies.stream().limit(3));
        assertFalse(multiplies.isEmpty(), assembly);
    }

    /** The sum over all matches: a method that was compiled twice is listed twice. */
    private static double percent(String report, String regex) {
        return Pattern.compile(regex).matcher(report).results().mapToDouble(m -> Double.parseDouble(m.group(1))).sum();
    }

    private static void show(Writer writer, String command, Stream<String> lines) {
        System.out.println("-- " + command + " (" + writer + ", JDK " + Jdk.FEATURE + ")");
        lines.forEach(System.out::println);
    }
}
