package opjvm.harness;

import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The JDK under test, named by {@code -Dtest.jdk=HOME}. It need not be the one that runs the tests. */
public final class Jdk {
    public static final Path HOME = Layout.property("jdk.home");
    /** 8, 11, 17 and so on. */
    public static final int FEATURE = feature();
    /** From {@code -Dtest.gc}, as in -XX:+Use...GC: G1, Z, Serial and so on. "ZGC" means Z. */
    public static final String COLLECTOR = System.getProperty("jdk.collector").replaceFirst("GC$", "");

    private Jdk() {}

    public static Path tool(String name) {
        return HOME.resolve("bin").resolve(name);
    }

    /** Of its libjvm.so, in hexadecimal. Empty if that has none. It needs JDK 9 or later. */
    public static String buildId() {
        String notes = Command.of("readelf", "--notes", HOME.resolve("lib/server/libjvm.so")).run().succeeded().stdout();
        return Pattern.compile("Build ID: (\\w+)").matcher(notes).results().map(id -> id.group(1)).findFirst().orElse("");
    }

    /** The test does not apply to an older JDK. */
    public static void assumeAtLeast(int feature, String what) {
        Applies.onlyIf(FEATURE >= feature, what + " needs JDK " + feature + ", and this is " + FEATURE);
    }

    private static int feature() {
        Result result = Command.of(tool("java"), "-version").run().succeeded();
        Matcher version = Pattern.compile("version \"(?:1\\.)?(\\d+)").matcher(result.stderr());
        if (!version.find()) {
            throw new IllegalStateException("no version in " + result);
        }
        return Integer.parseInt(version.group(1));
    }
}
