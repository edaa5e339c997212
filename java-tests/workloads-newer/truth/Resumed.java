package truth;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/**
 * JDK 21 and later. Two endpoints on virtual threads park and then compute in shared code, about 3 to 1. It prints what each got.
 * Arguments: the absolute path of native/truth.c's library, and milliseconds of CPU time. It needs a heap as small as 64 MB.
 */
public class Resumed {
    private static final int DEPTH = 30;
    static volatile byte[] garbage;

    /** Each returns on the carrier that resumed it, with a reading of that carrier's clock. */
    static void checkout() { Ledger.book("truth.Resumed.checkout", layer(DEPTH, 3)); }
    static void browse() { Ledger.book("truth.Resumed.browse", layer(DEPTH, 1)); }

    static long layer(int depth, int amount) {
        if (depth > 0) return layer(depth - 1, amount);
        LockSupport.parkNanos(200_000);
        long start = Ledger.threadNanos();
        // Equal requests could fall into step with the kernel's ticks.
        long end = start + amount * ThreadLocalRandom.current().nextLong(1_000_000, 3_000_000);
        while (Ledger.threadNanos() < end) {
            garbage = new byte[8 << 10];
            Ledger.step();
        }
        return start;
    }

    public static void main(String[] args) throws Exception {
        Ledger.repeat(args[0], args[1], () -> {
            Thread first = Thread.startVirtualThread(Resumed::checkout);
            Thread.startVirtualThread(Resumed::browse).join();
            first.join();
        });
        long collections = ManagementFactory.getGarbageCollectorMXBeans().stream().filter(bean -> !bean.getName().endsWith("Pauses"))
                .mapToLong(GarbageCollectorMXBean::getCollectionCount).sum();
        if (collections == 0) throw new IllegalStateException("no collection happened: give it a smaller heap");
        System.out.println("collections " + collections);
        Ledger.print();
    }
}
