package truth;

import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.LongAdder;

/** A program's own account of its CPU time or its memory. The clocks are in native/truth.c, since Java has none for a virtual thread. */
final class Ledger {
    interface Round {
        void run() throws Exception;
    }

    private static final Map<String, LongAdder> SPENT = new ConcurrentHashMap<>();
    static volatile long sink;

    private Ledger() {}

    static void load(String library) {
        System.load(library);
    }

    /** On a virtual thread it is the carrier's, so two readings must have no park between them. */
    static native long threadNanos();

    static native long processNanos();

    /** Books this thread's time since an earlier reading of its clock. */
    static void book(String method, long since) {
        LongAdder account = account(method);
        account.add(threadNanos() - since);
    }

    static LongAdder account(String method) {
        return SPENT.computeIfAbsent(method, name -> new LongAdder());
    }

    static void compute(long nanos) {
        for (long end = threadNanos() + nanos; threadNanos() < end; ) step();
    }

    /** Takes about 0.1 ms, beside which a reading of the clock is nothing. */
    static void step() {
        long x = sink;
        for (int i = 0; i < 100_000; i++) x = x * 31 + (x >>> 7);
        sink = x;
    }

    /** Loads the library, and runs rounds until the process has used so many more milliseconds of CPU time. */
    static void repeat(String library, String millis, Round round) throws Exception {
        load(library);
        for (long end = processNanos() + Long.parseLong(millis) * 1_000_000; processNanos() < end; ) round.run();
    }

    /** Prints "truth METHOD NANOSECONDS" for each method, and last "truth total NANOSECONDS" for the process. */
    static void print() {
        printMethods();
        System.out.println("truth total " + processNanos());
    }

    static void printMethods() {
        SPENT.forEach((method, amount) -> System.out.println("truth " + method + " " + amount));
    }
}
