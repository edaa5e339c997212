package records;

/** A pool of two warms up, and then one thread runs {@code demo.Hot}. Arguments: the milliseconds of each phase, and that thread's name. */
public final class Phases {
    private static volatile double sink;

    private Phases() {}

    private static void warmUp(long millis) {
        for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end;) {
            for (int i = 0; i < 10_000; i++) {
                sink = Math.sqrt(sink + i);
            }
        }
    }

    private static void run(Runnable work, String... names) throws InterruptedException {
        for (String name : names) {
            Thread thread = new Thread(work, name);
            thread.start();
            thread.join();
        }
    }

    public static void main(String[] args) throws InterruptedException {
        run(() -> warmUp(Long.parseLong(args[0]) / 2), "warmer-1", "warmer-2");
        run(() -> demo.Hot.main(new String[] {args[1]}), args[2]);
    }
}
