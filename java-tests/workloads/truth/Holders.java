package truth;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * One thread holds a lock in two methods in turns, and works outside it in between. It sleeps in the first and computes in the
 * second, which cause waiting about 3 to 1. The waiters measure that. Arguments: milliseconds; monitor, lock or read; and platform
 * or virtual. Under read the lock is held as a reader.
 */
public class Holders {
    private static final int WAITERS = 4;
    private static final Gate GATE = new Gate();
    private static Lock held;
    private static Lock wanted;
    private static volatile String holder = "";
    private static volatile boolean isOver;

    static final class Gate {}

    private static long millis(int mean) {
        return ThreadLocalRandom.current().nextLong(mean * 500_000L, mean * 1_500_000L);
    }

    static void compute(long nanos) {
        for (long end = System.nanoTime() + nanos; System.nanoTime() < end; ) Ledger.step();
    }

    static void heavy() {
        holder = "truth.Holders.heavy";
        LockSupport.parkNanos(millis(60));
    }

    static void light() {
        holder = "truth.Holders.light";
        compute(millis(20));
    }

    static void outside() {
        compute(millis(5));
        LockSupport.parkNanos(millis(5));
    }

    static void locked(Lock lock, Runnable work) {
        if (lock == null) {
            synchronized (GATE) {
                work.run();
            }
            return;
        }
        lock.lock();
        try {
            work.run();
        } finally {
            lock.unlock();
        }
    }

    static void hold() {
        while (!isOver) {
            locked(held, Holders::heavy);
            outside();
            locked(held, Holders::light);
            outside();
        }
    }

    static void ask() {
        while (!isOver) {
            long start = System.nanoTime();
            locked(wanted, () -> {
                if (!holder.isEmpty()) Ledger.account(holder).add(System.nanoTime() - start);
            });
            LockSupport.parkNanos(millis(1));
        }
    }

    private static Thread start(String kind, Runnable work) throws ReflectiveOperationException {
        if (kind.equals("virtual")) return (Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, work);
        Thread thread = new Thread(work);
        thread.start();
        return thread;
    }

    public static void main(String[] args) throws Exception {
        ReentrantReadWriteLock both = new ReentrantReadWriteLock();
        held = args[1].equals("monitor") ? null : args[1].equals("read") ? both.readLock() : new ReentrantLock();
        wanted = args[1].equals("read") ? both.writeLock() : held;
        List<Thread> threads = new ArrayList<>();
        threads.add(start(args[2], Holders::hold));
        for (int i = 0; i < WAITERS; i++) threads.add(start(args[2], Holders::ask));
        Thread.sleep(Long.parseLong(args[0]));
        isOver = true;
        for (Thread thread : threads) thread.join();
        Ledger.printMethods();
    }
}
