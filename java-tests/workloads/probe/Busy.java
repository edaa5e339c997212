package probe;

/** Prints "ready" once it has been hot for a while, and stays busy in {@link #spin} until its input ends. */
public class Busy {
    static volatile long sink;

    static long spin(long x) {
        for (int i = 0; i < 2000; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Thread worker = new Thread(() -> {
            for (long calls = 0; ; calls++) {
                sink = spin(calls);
                if (calls == 60_000) {
                    System.out.println("ready");
                }
            }
        });
        worker.setDaemon(true);
        worker.start();
        while (System.in.read() >= 0) {
            Thread.yield();
        }
    }
}
