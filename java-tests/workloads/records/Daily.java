package records;

import java.util.Scanner;
import java.util.concurrent.locks.LockSupport;

/** A service whose thread "worker" does what it was last told on standard input: morning, evening or litter. It ends with that input. */
public final class Daily {
    private static volatile String task = "morning";
    static volatile Object sink;

    private Daily() {}

    /** It leaves most of a CPU to other tests. */
    private static void work(int bytes) {
        for (long end = System.nanoTime() + 2_000_000; System.nanoTime() < end;) {
            sink = bytes == 0 ? null : new byte[bytes];
        }
        LockSupport.parkNanos(8_000_000);
    }

    private static void morning() {
        work(0);
    }

    private static void evening() {
        work(0);
    }

    private static void serve() {
        while (true) {
            switch (task) {
                case "morning": morning(); break;
                case "evening": evening(); break;
                default: work(64);
            }
        }
    }

    public static void main(String[] args) {
        Thread worker = new Thread(Daily::serve, "worker");
        worker.setDaemon(true);
        worker.start();
        System.out.println("ready");
        for (Scanner in = new Scanner(System.in, "UTF-8"); in.hasNextLine();) {
            task = in.nextLine();
            System.out.println("done " + task);
        }
    }
}
