package records;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.ReentrantLock;

/** Gives every event some samples: it computes, allocates, leaks and collects, while two threads wait for its locks. */
public final class Exported {
    private static final Gate GATE = new Gate();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final List<Object> KEPT = new ArrayList<>();

    static final class Gate {}

    private Exported() {}

    static void keep() {
        for (int i = 0; i < 2048; i++) {
            KEPT.add(new long[128]);
        }
        KEPT.add(ByteBuffer.allocateDirect(1 << 20));
    }

    static void enter() {
        synchronized (GATE) {
            KEPT.clear();
        }
    }

    /** Its argument is the number of rounds, each of about 150 ms. */
    public static void main(String[] args) throws InterruptedException {
        LOCK.lock();
        synchronized (GATE) {
            for (Thread waiter : new Thread[] {new Thread(Exported::enter, "entering"), new Thread(LOCK::lock, "locking")}) {
                waiter.setDaemon(true);
                waiter.start();
            }
            for (int round = Integer.parseInt(args[0]); round > 0; round--) {
                Checkout.main(new String[] {"50", "0"});
                keep();
                System.gc();
                Thread.sleep(100);
            }
            System.exit(0);
        }
    }
}
