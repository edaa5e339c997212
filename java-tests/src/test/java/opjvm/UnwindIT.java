package opjvm;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Scanner;
import java.util.Set;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import opjvm.harness.Applies;
import opjvm.harness.Attach;
import opjvm.harness.Child;
import opjvm.harness.Io;
import opjvm.harness.Launch;
import opjvm.harness.Machine;
import opjvm.harness.OnPerfJdks;
import opjvm.harness.Pace;
import opjvm.harness.Perf;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** The real perf walks Java stacks by the jitdump's unwind tables. */
@OnPerfJdks
class UnwindIT {
    /** The itable stub may have under 1% of the detour's time. */
    private static final int CHAIN_FREQUENCY = slowed(2999);
    private static final Pattern FRAME = Pattern.compile("(?m)^\\s+\\p{XDigit}+ (.*) \\((.*)\\)$");
    private static final Pattern DUMP_IN_TMP = Pattern.compile("/tmp/jit-(\\d+)\\.dump");
    private static final Pattern CHAIN_METHOD = Pattern.compile("probe\\.Chain[.$]([\\w.]+)\\(");
    private static final List<String> CHAIN = List.of("third", "second", "first");
    private static final Set<String> ROOTS = Set.of("JavaMain", "thread_native_entry", "java_start", "start_thread");

    private final List<Perf> profiles = new ArrayList<>();

    /** Innermost first. */
    private record Stack(List<String> symbols, boolean inJava) {
        String leaf() {
            return symbols.get(0);
        }

        boolean isRooted() {
            return symbols.stream().anyMatch(ROOTS::contains);
        }

        /** The workload's own methods, less the loop that drives them, which is compiled at no fixed time. */
        List<String> methods() {
            return symbols.stream().map(Stack::shortName).filter(name -> !name.isEmpty() && !name.equals("run"))
                    .toList();
        }

        /** The same with the interpreter's frames, up to the one that the loop called. */
        List<String> javaPart() {
            List<String> names = symbols.stream().map(name -> name.equals("Interpreter") ? name : shortName(name))
                    .filter(name -> !name.isEmpty()).toList();
            int size = names.contains("dispatch") ? names.indexOf("dispatch") + 2 : names.indexOf("first") + 1;
            return size == 0 ? names : names.stream().limit(size).toList();
        }

        static String shortName(String symbol) {
            Matcher method = CHAIN_METHOD.matcher(symbol);
            return method.find() ? method.group(1) : "";
        }

        @Override
        public String toString() {
            return leaf() + " ... " + symbols.get(symbols.size() - 1);
        }
    }

    @BeforeAll
    static void onAKnownProcessor() {
        Applies.onlyIf(Machine.IS_X86 || Machine.IS_AARCH64, "this processor gets no unwind tables");
    }

    @AfterEach
    void leaveNothingInTmp() {
        for (Perf perf : profiles) {
            if (Files.exists(perf.raw()) && !perf.hasLibunwind()) {
                filesInTmp(perf).forEach(file -> file.toFile().delete());
            }
        }
    }

    @Test
    void stacksAreWholeAndAgreeWithFramePointers() {
        List<Stack> stacks = byTables(chain());
        assertWhole(stacks);

        Launch withPointers = chain().flags("-XX:+PreserveFramePointer");
        Set<List<String>> walked = stacks(perf().record(withPointers, "-F", slowed(1999), "--call-graph", "fp")).stream()
                .filter(Stack::isRooted).map(Stack::javaPart).collect(Collectors.toSet());
        assertShare("agree with frame pointers", 99, stacks, stack -> stack.isRooted() && !stack.methods().isEmpty(),
                stack -> walked.contains(stack.javaPart()));
    }

    @Test
    void soAreThoseOfC1() {
        assertWhole(byTables(chain().flags("-XX:TieredStopAtLevel=1")));
    }

    @Test
    void soAreThoseWithFramePointers() {
        assertWhole(byTables(chain().flags("-XX:+PreserveFramePointer")));
    }

    @Test
    void soAreThoseAfterAnAttach() {
        Perf perf = perf();
        try (Child recorder = perf.recorder(Attach.expectedBy(chain().unattached()), dwarf(CHAIN_FREQUENCY, 8192)).start()) {
            recorder.expect("ready");
            long pid = ProcessHandle.of(recorder.pid()).orElseThrow().children().findFirst().orElseThrow().pid();
            Attach.agent(pid, output());
            recorder.finish().succeeded();
        }
        assertWhole(stacks(perf));
    }

    @Test
    void realCodeReachesItsThreadsRoot() {
        Launch storm = Workloads.storm().options(output());
        assertShare("Storm", 95, stacks(perf().record(storm, dwarf(slowed(slowed(1499)), 32768))), Stack::inJava, Stack::isRooted);
    }

    private static void assertWhole(List<Stack> stacks) {
        assertShare("chain", 95, stacks, stack -> CHAIN.contains(Stack.shortName(stack.leaf())), stack -> {
            List<String> expected = CHAIN.subList(CHAIN.indexOf(Stack.shortName(stack.leaf())), CHAIN.size());
            return stack.methods().equals(expected) && stack.symbols().contains("JavaMain");
        });
        // On x86-64 a copying stub has no table, so its first and last instructions go wrong. AArch64's calls another.
        Map<String, String> callers = Map.of("arraycopy|copy_longs|copy_byte", "Copy.applyAsLong", "holdsLock", "Native.applyAsLong");
        callers.forEach((leaf, caller) -> assertShare(leaf, 70, stacks,
                stack -> stack.inJava() && stack.leaf().matches(".*(" + leaf + ").*"),
                stack -> stack.isRooted() && stack.methods().equals(List.of(caller, "dispatch"))));
        assertShare("itable stub", 90, stacks, stack -> stack.leaf().equals("itable stub"),
                stack -> stack.isRooted() && stack.methods().equals(List.of("dispatch")));
    }

    private static void assertShare(
            String what, int percent, List<Stack> stacks, Predicate<Stack> chosen, Predicate<Stack> good) {
        List<Stack> all = stacks.stream().filter(chosen).toList();
        List<Stack> bad = all.stream().filter(good.negate()).toList();
        String figures = what + ": " + (all.size() - bad.size()) + " of " + all.size();
        System.out.println("UnwindIT " + figures);
        assertTrue(all.size() >= 5 && bad.size() * 100 <= all.size() * (100 - percent),
                () -> figures + ", but not " + bad.stream().limit(30).toList());
    }

    /** libdw follows the tables only of a dump in /tmp. */
    private static String output() {
        return "output=jitdump" + (new Perf().hasLibunwind() ? "" : ",dir=/tmp");
    }

    private Perf perf() {
        Perf perf = new Perf();
        profiles.add(perf);
        return perf;
    }

    /** perf refuses a frequency of 0. */
    private static int slowed(int frequency) {
        return Math.max(1, frequency / Pace.SLOWDOWN);
    }

    private static Launch chain() {
        return Launch.of("probe.Chain", 600 * Pace.SLOWDOWN).options(output()).flags("-Xbatch", "-XX:CompileCommand=quiet",
                "-XX:CompileCommand=dontinline,probe.Chain*::*", "-XX:CompileCommand=exclude,probe.Chain::interpreted");
    }

    private List<Stack> byTables(Launch launch) {
        return stacks(perf().record(launch, dwarf(CHAIN_FREQUENCY, 8192)));
    }

    private static Object[] dwarf(int frequency, int stackBytes) {
        return new Object[] {"-F", frequency, "--all-user", "--call-graph", "dwarf," + stackBytes};
    }

    private static List<Stack> stacks(Perf perf) {
        String script = perf.inject().script("--no-inline", "--max-stack", 1000, "-F", "ip,sym,dso",
                perf.hasLibunwind() ? List.of() : onlyInGeneratedCode(perf));
        return Arrays.stream(script.split("\n\n")).map(sample -> FRAME.matcher(sample).results().toList())
                .filter(frames -> !frames.isEmpty())
                .map(frames -> new Stack(frames.stream().map(frame -> frame.group(1)).toList(),
                        frames.get(0).group(2).contains("/jitted-")))
                .toList();
    }

    /**
     * From native code without a table, such as the vDSO's, libdw guesses its way to addresses that are no code. After
     * one in a library's data, perf unwinds through that library no more. So it is not shown samples in native code.
     */
    private static List<String> onlyInGeneratedCode(Perf perf) {
        List<String> names = filesInTmp(perf).stream().map(file -> file.getFileName().toString()).toList();
        return List.of("--dsos", "file://" + Io.call(() -> Files.write(perf.folder().resolve("dsos"), names)));
    }

    /** A profile names its JVM's jitdump, even if the test got no further than recording. */
    private static List<Path> filesInTmp(Perf perf) {
        return Io.call(() -> {
            try (Scanner raw = new Scanner(perf.raw(), StandardCharsets.ISO_8859_1); var files = Files.list(Path.of("/tmp"))) {
                return raw.findAll(DUMP_IN_TMP).findFirst().map(dump -> "jit-%1$s\\.dump|jitted-%1$s-\\d+\\.so".formatted(dump.group(1)))
                        .map(names -> files.filter(file -> file.getFileName().toString().matches(names)).toList()).orElse(List.of());
            }
        });
    }
}
