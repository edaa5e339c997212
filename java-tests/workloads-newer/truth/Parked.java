package truth;

import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/**
 * JDK 21 and later. Parks so many virtual threads, 3 to 1 in two methods, one of them under an executor. It prints "ready", and
 * ends with its input.
 */
public class Parked {
    private static final Semaphore NEVER = new Semaphore(0);

    static void many(CountDownLatch started) { descend(20, started); }
    static void few(CountDownLatch started) { descend(20, started); }

    static void descend(int depth, CountDownLatch started) {
        if (depth > 0) {
            descend(depth - 1, started);
            return;
        }
        started.countDown();
        NEVER.acquireUninterruptibly();
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        CountDownLatch started = new CountDownLatch(count);
        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
        for (int i = 0; i < count; i++) {
            if (i % 4 == 0) executor.execute(() -> few(started)); else Thread.startVirtualThread(() -> many(started));
        }
        started.await();
        System.out.println("ready");
        System.in.read();
    }
}
