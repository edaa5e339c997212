package opjvm;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Workloads;

/** Checks and counts the folded stacks of {@code truth.Trips}, whose comment says what they must be. */
final class TripStacks {
    private static final int ROUTES = 16;
    private static final int LEVELS = 256;
    private static final int BITS = 12;
    private static final String TRIP = "truth.Trips$Trip.";
    private static final String MOUNT = "jdk.internal.vm.Continuation.run";
    private static final List<String> ENTRY = List.of(MOUNT, "jdk.internal.vm.Continuation.enterSpecial",
            "jdk.internal.vm.Continuation.enter", "jdk.internal.vm.Continuation.enter0",
            "java.lang.VirtualThread$VThreadContinuation$1.run", "java.lang.VirtualThread.run", "java.lang.Thread.runWith");
    private static final List<String> LINKS = List.of(TRIP + "catching", TRIP + "wide", TRIP + "locking", TRIP + "interpreted");
    private static final List<String> DIGITS = List.of(TRIP + "zero", TRIP + "one");
    private static final List<String> ACTIONS = List.of("truth.Trips.await", "truth.Trips.work");
    /** On a virtual thread, only the actions call these. */
    private static final List<String> UNDER_ACTIONS = List.of("truth.Ledger.step", "truth.Cpu.withLargeFrame", "java.lang.Thread.yield",
            "java.lang.Object.wait", "java.lang.VirtualThread.parkNanos");

    /** Samples of virtual threads. The spelled ones are whole, and deep enough to name their route and level. */
    long whole;
    long spelled;
    long incomplete;

    static Launch program() {
        Jdk.assumeAtLeast(21, "truth.Trips");
        Launch launch = Workloads.newer("truth.Trips", Workloads.truthLibrary()).unattached().flags("-Xmx96m",
                "--enable-native-access=ALL-UNNAMED", "-Djdk.virtualThreadScheduler.parallelism=2", "-XX:PerMethodRecompilationCutoff=-1",
                "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,truth.Trips$Trip::interpreted");
        // The compilers merge the copies of a method that is inlined twice, and their tables then name either for a sample.
        for (String method : List.of("next", "zero", "one", "act")) {
            launch.flags("-XX:CompileCommand=dontinline,truth.Trips$Trip::" + method);
        }
        return launch;
    }

    /** Fails the test at a wrong stack. */
    void add(List<String> folded, Object source) {
        for (String line : folded) {
            int space = line.lastIndexOf(' ');
            List<String> frames = List.of(line.substring(0, space).split(";"));
            long count = Long.parseLong(line.substring(space + 1));
            if (frames.stream().noneMatch(frame -> frame.equals(MOUNT) || isOfTrip(frame) || ACTIONS.contains(frame))) {
                continue;
            }
            boolean isWhole = !frames.get(0).equals("[incomplete]") && !frames.contains("[frames in heap]");
            assertTrue(isWhole ? isRight(frames) : endsRight(frames), () -> "a wrong stack in " + source + ": " + line);
            whole += isWhole ? count : 0;
            spelled += isWhole && frames.contains(TRIP + "act") ? count : 0;
            incomplete += isWhole ? 0 : count;
        }
    }

    @Override
    public String toString() {
        double percent = 100.0 / (whole + incomplete);
        return String.format("%d samples, %.1f%% whole (%.1f%% with their route spelled out), %.1f%% incomplete",
                whole + incomplete, whole * percent, spelled * percent, incomplete * percent);
    }

    private static boolean isRight(List<String> frames) {
        // One that is parked has no carrier, and begins just after the frame that would mount it.
        if (frames.get(0).equals(ENTRY.get(1))) {
            return hasRightRoute(Stream.concat(Stream.of(MOUNT), frames.stream()).toList(), 0);
        }
        int mount = frames.indexOf(MOUNT);
        if (mount < 1 || !frames.get(mount - 1).equals("java.lang.VirtualThread.runContinuation")) {
            return false;
        }
        List<String> carrier = frames.subList(0, mount);
        return Collections.frequency(carrier, "java.util.concurrent.ForkJoinWorkerThread.run") == 1
                && carrier.stream().noneMatch(frame -> frame.startsWith("truth.")) && hasRightRoute(frames, mount);
    }

    private static boolean hasRightRoute(List<String> frames, int mount) {
        int end = frames.size();
        while (!isOfTrip(frames.get(end - 1)) && !ENTRY.contains(frames.get(end - 1))) {
            end--;
        }
        // The links are inlined into next, where the compilers' tables are exact only at calls. So an innermost link may be any.
        List<String> chain = frames.subList(mount, LINKS.contains(frames.get(end - 1)) ? end - 1 : end);
        int level = (int) chain.stream().filter(LINKS::contains).count();
        return fitsUnder(frames.get(end - 1), frames.subList(end, frames.size()))
                && IntStream.range(0, ROUTES).anyMatch(route -> Collections.indexOfSubList(expected(route, level), chain) == 0);
    }

    private static boolean fitsUnder(String caller, List<String> callees) {
        long actions = callees.stream().filter(ACTIONS::contains).count();
        return actions == 0 ? callees.stream().noneMatch(UNDER_ACTIONS::contains)
                : actions == 1 && caller.equals(TRIP + "act") && ACTIONS.contains(callees.get(0));
    }

    /** An incomplete stack may lack outer frames, but those that it has must be right. */
    private static boolean endsRight(List<String> frames) {
        List<String> chain = frames.stream().filter(TripStacks::isOfTrip).toList();
        if (!chain.contains(TRIP + "spell") || !chain.contains(TRIP + "act")) {
            return true;
        }
        int number = chain.stream().filter(DIGITS::contains).mapToInt(DIGITS::indexOf).reduce(0, (high, bit) -> 2 * high + bit);
        List<String> expected = expected(number / LEVELS % ROUTES, number % LEVELS);
        return chain.size() <= expected.size() && expected.subList(expected.size() - chain.size(), expected.size()).equals(chain);
    }

    private static List<String> expected(int route, int level) {
        List<String> frames = new ArrayList<>(ENTRY);
        frames.addAll(List.of(TRIP + "run", TRIP + "next"));
        Random links = new Random(route);
        for (int i = 0; i < level; i++) {
            frames.addAll(List.of(LINKS.get(links.nextInt(3 + route % 2)), TRIP + "next"));
        }
        frames.add(TRIP + "spell");
        for (int bit = BITS - 1; bit >= 0; bit--) {
            frames.add(DIGITS.get(route * LEVELS + level >> bit & 1));
        }
        frames.add(TRIP + "act");
        return frames;
    }

    /** Trips are made on a platform thread. */
    private static boolean isOfTrip(String frame) {
        return frame.startsWith(TRIP) && !frame.endsWith("<init>");
    }
}
