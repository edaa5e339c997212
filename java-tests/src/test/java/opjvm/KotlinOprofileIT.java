package opjvm;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.regex.Matcher;
import java.util.regex.Pattern;
import opjvm.harness.Kotlin;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Operf;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Isolated;

/** Kotlin's lines in the real opannotate. */
@Isolated("operf deletes the dumps of JVMs that have ended")
class KotlinOprofileIT {
    @Test
    @OnOneJdk
    void theTimeIsOnTheInlineFunctionsLine() {
        String source = Operf.profile(Kotlin.shop(400_000))
                .report("opannotate", "--source", "--search-dirs=" + Kotlin.SOURCES);
        Matcher line = Pattern.compile("(?m)^\\s*\\d+\\s+([\\d.]+) :\\s+x = x \\* 6364").matcher(source);
        assertTrue(line.find() && Double.parseDouble(line.group(1)) > 50, source);
        System.out.println("KotlinOprofileIT on Util.kt:5: " + line.group(1) + "%");
    }
}
