package truth;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MutableCallSite;
import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.Random;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;

/**
 * JDK 21 and later. Virtual threads go up and down chains of calls, and wait and work on the way, until standard input ends.
 * It then prints the number of collections. Argument: the absolute path of native/truth.c's library.
 * Trip.interpreted is to be kept from the compilers, and next, zero, one and act from being inlined.
 *
 * <p>Each stack tells what it should be. Trip's frames in it are run and next, then a link and next for each level, then spell,
 * twelve of zero and one, and act. The twelve give the route's number and the level, and the route's number gives the links.
 */
public class Trips {
    private static final int ROUTES = 16;
    private static final int LEVELS = 256;
    private static final int BITS = 12;
    private static final int THREADS = 24;
    private static final double CORES = 0.6;
    private static final long DEOPTIMISATION_NANOS = 2_500_000_000L;

    /** Compiled code takes its target for a constant, so a new target deoptimises it, in parked threads too. */
    private static final MutableCallSite SITE = new MutableCallSite(MethodHandles.constant(long.class, 0L));
    private static final MethodHandle CONSTANT = SITE.dynamicInvoker();
    private static final Object CONTENDED = new Object();
    private static final Semaphore SEATS = new Semaphore(THREADS, true);
    /** They live long enough to make the collector move things. */
    private static final Object[] KEPT = new Object[2000];

    static final class Trip implements Runnable {
        private final int route = below(ROUTES);
        private final int[] links = linksOf(route);
        /** On JDK 21 a monitor keeps the thread on its carrier, so few trips hold any. */
        private final boolean locks = below(8) == 0;
        private int depth = deeper(0);
        private int descents = 4;
        private boolean isWaiting;

        @Override
        public void run() {
            try {
                next(0);
            } catch (Detour e) {
                Ledger.sink++;
            } catch (Throwable e) {
                e.printStackTrace();
            } finally {
                SEATS.release();
            }
        }

        void next(int level) throws Throwable {
            long x = (long) CONSTANT.invokeExact();
            while (true) {
                if (level < depth) {
                    switch (links[level]) {
                        case 0 -> catching(level + 1);
                        case 1 -> wide(x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, level + 1);
                        case 2 -> locking(level + 1);
                        default -> interpreted(x, level + 1);
                    }
                }
                if (level >= depth || below(16) == 0) {
                    // The work is spelled after the wait, so that old frames from the heap cannot vouch for themselves.
                    spell(level, true);
                    spell(level, false);
                }
                if (descents == 0 || below(24) != 0) return;
                descents--;
                depth = deeper(level);
            }
        }

        void catching(int level) throws Throwable {
            try {
                next(level);
            } catch (Detour e) {
                if (below(4) != 0) throw e;
            }
        }

        /** Some of its arguments are passed on the stack. */
        void wide(long a, long b, long c, long d, long e, long f, long g, long h, long i, int level) throws Throwable {
            next(level);
            Ledger.sink += a ^ b ^ c ^ d ^ e ^ f ^ g ^ h ^ i;
        }

        void locking(int level) throws Throwable {
            if (locks) {
                synchronized (this) { next(level); }
            } else {
                next(level);
            }
        }

        void interpreted(long x, int level) throws Throwable {
            next(level);
            Ledger.sink += x;
        }

        void spell(int level, boolean waits) throws InterruptedException {
            isWaiting = waits;
            int number = route * LEVELS + level;
            if ((number >> BITS - 1 & 1) == 0) zero(number, BITS - 1); else one(number, BITS - 1);
        }

        void zero(int number, int left) throws InterruptedException {
            if (left == 0) act(); else if ((number >> left - 1 & 1) == 0) zero(number, left - 1); else one(number, left - 1);
        }

        void one(int number, int left) throws InterruptedException {
            if (left == 0) act(); else if ((number >> left - 1 & 1) == 0) zero(number, left - 1); else one(number, left - 1);
        }

        void act() throws InterruptedException {
            if (isWaiting) await(); else work();
            if (below(40) == 0) throw new Detour();
        }
    }

    static final class Detour extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    /** Even routes have no interpreted link, since the JVM has a quicker way to park a stack that is all compiled. */
    static int[] linksOf(int route) {
        Random random = new Random(route);
        int[] links = new int[LEVELS];
        for (int i = 0; i < LEVELS; i++) links[i] = random.nextInt(3 + route % 2);
        return links;
    }

    static int below(int bound) {
        return ThreadLocalRandom.current().nextInt(bound);
    }

    static int deeper(int level) {
        return Math.min(LEVELS - 1, level + below(below(4) == 0 ? LEVELS : 30));
    }

    static void await() throws InterruptedException {
        switch (below(12)) {
            case 0 -> { synchronized (CONTENDED) { LockSupport.parkNanos(100_000); } }
            case 1 -> { synchronized (CONTENDED) { CONTENDED.notify(); CONTENDED.wait(1); } }
            case 2, 3, 4, 5 -> LockSupport.parkNanos(1 + below(2_000_000));
            default -> Thread.yield();
        }
    }

    static void work() {
        switch (below(8)) {
            case 0 -> Ledger.sink = Cpu.withLargeFrame(0);
            case 1, 2, 3 -> { for (int i = 0; i < 20; i++) KEPT[below(KEPT.length)] = new byte[below(8 << 10)]; }
            default -> Ledger.step();
        }
    }

    /** Starts trips as long as the process stays within its share of the machine. */
    static void dispatch() {
        long deoptimised = System.nanoTime();
        while (true) {
            long start = System.nanoTime();
            long used = Ledger.processNanos();
            while (System.nanoTime() < start + 50_000_000) {
                SEATS.acquireUninterruptibly();
                Thread.startVirtualThread(new Trip());
            }
            do {
                LockSupport.parkNanos(5_000_000);
            } while (Ledger.processNanos() - used > CORES * (System.nanoTime() - start) && System.nanoTime() < start + 500_000_000);
            if (start > deoptimised + DEOPTIMISATION_NANOS) {
                deoptimised = start;
                SITE.setTarget(MethodHandles.constant(long.class, start));
            }
        }
    }

    public static void main(String[] args) throws Exception {
        Ledger.load(args[0]);
        Thread.ofPlatform().daemon().start(Trips::dispatch);
        System.out.println("ready");
        System.in.readAllBytes();
        // A hang of the virtual threads becomes one of the program.
        SEATS.acquire(THREADS);
        System.out.println(ManagementFactory.getGarbageCollectorMXBeans().stream().filter(bean -> !bean.getName().endsWith("Pauses"))
                .mapToLong(GarbageCollectorMXBean::getCollectionCount).sum());
    }
}
