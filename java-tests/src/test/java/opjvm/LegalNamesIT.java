package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import opjvm.dump.Dump;
import opjvm.dump.Line;
import opjvm.dump.Region;
import opjvm.harness.ClassFile;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Writer;

/** Whatever a class file may hold. The harness's parser refuses a dump that is not valid UTF-8. */
class LegalNamesIT {
    private static final int LONGEST = 65_535;
    private static final String SCRIPTS = "\u0438\u043c\u044f\u540d\u0627\u0633\u0645\ud801\udc00\ud83d\ude00";
    /** Each name in the class file, and its spelling in the dump. */
    static final Map<String, String> METHODS = Map.of(
            SCRIPTS, SCRIPTS,
            "a b%s%n\"'\\(", "a b%s%n\"'\\(",
            "nul\0line\ntab\tesc\033del\177next\u0085", "nul\\u{0}line\\u{a}tab\\u{9}esc\\u{1b}del\\u{7f}next\\u{85}",
            "lone\ud801", "lone\\u{d801}",
            "lone\udc00", "lone\\u{dc00}",
            "m".repeat(LONGEST), "m".repeat(LONGEST),
            "\u540d".repeat(LONGEST / 3), "\u540d".repeat(LONGEST / 3),
            "\n".repeat(LONGEST), "\\u{a}".repeat(LONGEST));
    private static final String LONG_CLASS = "odd/" + "C".repeat(LONGEST - 4);
    private static final String LONG_FILE = "F".repeat(LONGEST);

    @EachWriter
    void everyLegalNameReachesTheDumpWithoutAWarning(Writer writer) {
        Run run = definer().writer(writer).run();
        assertEquals("", run.stderr() + run.stdout());
        Dump dump = run.dump();
        METHODS.values().forEach(name -> checkFile(dump.last("Lodd/Methods;" + name + "(J)J"), "odd/Methods.java"));
        checkFile(dump.last("L" + SCRIPTS + "/A\\u{a}\\u{0};f(J)J"), SCRIPTS + "/" + SCRIPTS + "\\u{d}\\u{0}.kt");
        checkFile(dump.last("L" + LONG_CLASS + ";f(J)J"), "odd/" + LONG_FILE);
        assertEquals(List.of(), dump.last("Lodd/NoSource;f(J)J").lines());
        assertEquals(List.of(), dump.last("Lodd/NoLines;f(J)J").lines());
        checkFile(matching(dump, "Lprobe/Hidden[./]\\w+;f\\(J\\)J"), "probe/Hidden.java");
        assertEquals("probe/Definer.java", dump.last("Lprobe/Definer;lambda$main$0(J)J").lines().get(0).file());
        matching(dump, "Lprobe/Definer\\$\\$Lambda[$./\\w]+;applyAsLong\\(J\\)J");
    }

    static Launch definer() {
        return Launch.of("probe.Definer", classFiles())
                .flags("-Xbatch", "-XX:TieredStopAtLevel=1")
                // Reflection would generate classes around these names, which have no room to grow.
                .flags("-Dsun.reflect.inflationThreshold=" + Integer.MAX_VALUE)
                .flags("-Djdk.reflect.useNativeAccessorOnly=true");
    }

    private static Region matching(Dump dump, String pattern) {
        return Expect.only(dump.loads().stream().filter(region -> region.name().matches(pattern)).toList());
    }

    private static void checkFile(Region method, String file) {
        assertEquals(List.of(file + ":" + ClassFile.LINE),
                method.lines().stream().map(Line::place).distinct().toList());
    }

    private static Path classFiles() {
        Path folder = Scratch.folder("classes");
        List<String> one = List.of("f");
        Map.of("methods", ClassFile.of("odd/Methods", "Methods.java", true, List.copyOf(METHODS.keySet())),
                        "scripts", ClassFile.of(SCRIPTS + "/A\n\0", SCRIPTS + "\r\0.kt", true, one),
                        "long", ClassFile.of(LONG_CLASS, LONG_FILE, true, one),
                        "no-source", ClassFile.of("odd/NoSource", null, true, one),
                        "no-lines", ClassFile.of("odd/NoLines", "NoLines.java", false, one),
                        "hidden", ClassFile.of("probe/Hidden", "Hidden.java", true, one))
                .forEach((name, bytes) -> Io.call(() -> Files.write(folder.resolve(name), bytes)));
        return folder;
    }
}
