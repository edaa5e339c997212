package records;

/**
 * Prints "ready". After a line of input it prints "stuck", and a collection then waits for ever for a loop that has
 * no safepoint. It needs -Xbatch, and a collector under which counted loops have none.
 */
public class Stuck {
    static volatile long sink;
    static volatile boolean isInLoop;

    static void count(int rounds) {
        long x = 1;
        isInLoop = true;
        for (int i = 0; i < rounds; i++) {
            for (int j = 0; j < rounds; j++) x = x * 6364136223846793005L + j ^ x >>> 29;
        }
        sink = x;
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 30_000; i++) count(i % 30);
        System.out.println("ready");
        System.in.read();
        isInLoop = false;
        new Thread(() -> count(Integer.MAX_VALUE - 100)).start();
        while (!isInLoop) Thread.yield();
        System.out.println("stuck");
        System.gc();
        System.out.println("free");
    }
}
