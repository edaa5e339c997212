package records;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.function.IntUnaryOperator;

/** Has one kind of trouble, or only seems to. Arguments: its name, and milliseconds. A test finds lines by their comments. */
public final class Troubles {
    private static final ReadWriteLock PRICES = new ReentrantReadWriteLock();
    private static final Object LEDGER = new Object();
    private static final MutableCallSite RULE = new MutableCallSite(MethodType.methodType(int.class));
    private static final MethodHandle CURRENT_RULE = RULE.dynamicInvoker();

    private static long millis;
    private static long end;
    private static volatile Object kept;
    private static volatile int result;

    private interface Job {
        void run() throws Throwable;
    }

    private Troubles() {}

    public static void main(String[] args) throws Throwable {
        millis = Long.parseLong(args[1]);
        end = System.nanoTime() + millis * 1_000_000;
        switch (args[0]) {
            case "stall": stall(Executors.newFixedThreadPool(6)); break;
            case "virtual-stall": stall((ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null)); break;
            case "lull": lull(); break;
            case "contention": inThreads(4, Troubles::book); break;
            case "pool": pool(); break;
            case "gc": fillTheHeap(); break;
            case "pauses": collectByHand(); break;
            case "starved": inThreads(6, Troubles::crunch); break;
            case "not-compiled": burn(() -> result = huge(result)); break;
            case "recompiled": changeTheRule(); break;
            case "megamorphic": dispatch(); break;
            default: throw new IllegalArgumentException(args[0]);
        }
        System.exit(0);
    }

    private static void repeat(Job job) {
        try {
            while (System.nanoTime() < end) {
                job.run();
            }
        } catch (Throwable trouble) {
            throw new IllegalStateException(trouble);
        }
    }

    /** For a finding that needs so much CPU time, however busy the machine is. */
    private static void burn(Job job) throws Throwable {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        for (long until = threads.getCurrentThreadCpuTime() + millis * 1_000_000; threads.getCurrentThreadCpuTime() < until; ) {
            for (int i = 0; i < 20; i++) {
                job.run();
            }
        }
    }

    private static void inThreads(int count, Job job) {
        ExecutorService pool = Executors.newFixedThreadPool(count);
        for (int i = 0; i < count; i++) {
            pool.execute(() -> repeat(job));
        }
        repeat(() -> Thread.sleep(50));
    }

    private static void stall(ExecutorService pool) {
        for (int i = 0; i < 6; i++) {
            pool.execute(() -> repeat(Troubles::price));
        }
        repeat(() -> {
            Thread.sleep(800);
            refreshPrices();
        });
    }

    private static void price() throws InterruptedException {
        PRICES.readLock().lock();
        PRICES.readLock().unlock();
        Thread.sleep(5);
    }

    private static void refreshPrices() throws InterruptedException {
        PRICES.writeLock().lock();
        try {
            Thread.sleep(200); // stall
        } finally {
            PRICES.writeLock().unlock();
        }
    }

    /** The workers stand still as regularly as in a stall, but for want of work. */
    private static void lull() {
        ExecutorService pool = Executors.newFixedThreadPool(6);
        repeat(() -> {
            for (int i = 0; i < 150; i++) {
                pool.execute(() -> result++);
                Thread.sleep(5);
            }
            Thread.sleep(300);
        });
    }

    private static void book() throws InterruptedException {
        synchronized (LEDGER) {
            writeToLedger();
        }
        Thread.sleep(1);
    }

    private static void writeToLedger() throws InterruptedException {
        Thread.sleep(30); // contention
    }

    private static final class ConnectionPool {
        final BlockingQueue<Object> free = new LinkedBlockingQueue<>();

        Object getConnection() throws InterruptedException {
            return free.take(); // pool
        }
    }

    private static void pool() {
        ConnectionPool pool = new ConnectionPool();
        pool.free.add(new Object());
        inThreads(4, () -> {
            Object connection = pool.getConnection();
            Thread.sleep(10);
            pool.free.add(connection);
        });
    }

    /** The objects live just long enough to be copied. */
    private static void fillTheHeap() {
        Object[] window = new Object[300_000];
        repeat(() -> replaceAll(window));
    }

    private static void replaceAll(Object[] window) {
        for (int i = 0; i < window.length; i++) {
            window[i] = new long[8]; // gc
        }
    }

    private static void collectByHand() throws InterruptedException {
        List<Object> objects = new ArrayList<>();
        for (int i = 0; i < 8_000_000; i++) {
            objects.add(new Object[] {objects});
        }
        kept = objects;
        for (int i = 0; i < 5; i++) {
            Thread.sleep(50);
            System.gc(); // pauses
        }
    }

    private static void crunch() {
        int sum = result;
        for (int i = 0; i < 100_000; i++) { sum = sum * 31 + i; } // starved
        result = sum;
    }

    /** javac copies a {@code finally} block for each way out of its {@code try}, so each level has thrice the bytecode. */
    @SuppressWarnings("finally")
    private static int huge(int x) {
        try { if (x == 1) { return 2; } } finally {
            try { if (x == 2) { return 3; } } finally {
                try { if (x == 3) { return 4; } } finally {
                    try { if (x == 4) { return 5; } } finally {
                        try { if (x == 5) { return 6; } } finally {
                            for (int i = 0; i < 1000; i++) { x = (x * 31 + i) ^ (x >>> 7) ^ (x << 3) ^ (i * 17); } // not-compiled
                        }
                    }
                }
            }
        }
        return x;
    }

    /** Each new target throws away the code that has inlined the old one. */
    private static void changeTheRule() throws Throwable {
        for (int change = 0; change < 40; change++) {
            RULE.setTarget(MethodHandles.constant(int.class, result));
            for (int i = 0; i < 20_000; i++) {
                result = applyRule(i);
            }
        }
    }

    private static int applyRule(int x) throws Throwable {
        return x * 31 + (int) CURRENT_RULE.invokeExact();
    }

    private static final class Halver implements IntUnaryOperator {
        @Override
        public int applyAsInt(int x) {
            return x >>> 1;
        }
    }

    private static void dispatch() throws Throwable {
        IntUnaryOperator[] steps = {x -> x + 1, x -> x * 3, x -> x ^ 5, new Halver()};
        burn(() -> result = applyAll(steps, result));
    }

    private static int applyAll(IntUnaryOperator[] steps, int x) {
        for (int i = 0; i < 10_000; i++) {
            x = steps[i & 3].applyAsInt(x); // megamorphic
        }
        return x;
    }
}
