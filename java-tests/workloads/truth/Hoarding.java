package truth;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

/**
 * {@link Leaks}, while in the background threads come and go that take memory of every kind and give it back. They are
 * virtual where the JDK has those. It loads no classes after its start, so it should not grow.
 */
public class Hoarding {
    private static final Object[] RECENT = new Object[20_000];

    static void task(int number) {
        Leaks.litter();
        Thread.yield();
        Leaks.ended();
        Leaks.freedBuffer();
        Leaks.freeInPlugin();
        RECENT[number % RECENT.length] = new long[number % 200];
    }

    private static ExecutorService executor() throws ReflectiveOperationException {
        try {
            return (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        } catch (NoSuchMethodException older) {
            return Executors.newSingleThreadExecutor();
        }
    }

    public static void main(String[] args) throws Exception {
        Ledger.load(args[0]);
        ExecutorService executor = executor();
        Thread background = new Thread(() -> {
            try {
                for (int number = 0; ; number = (number + 1) % RECENT.length) {
                    int own = number;
                    Thread thread = new Thread(() -> task(own));
                    thread.start();
                    executor.submit(() -> task(own)).get();
                    thread.join();
                    Thread.sleep(1);
                }
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
        background.setDaemon(true);
        background.start();
        Leaks.main(new String[0]);
        System.exit(0);
    }
}
