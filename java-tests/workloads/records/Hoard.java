package records;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/**
 * Makes garbage, leaks on the heap and outside it, and keeps two caches: one that is filled once, and one that evicts its oldest
 * entries. Its argument is the number of rounds, each of which ends with a collection.
 */
public class Hoard {
    private static final int KIB = 1024;
    private static final List<Object> KEPT = new ArrayList<>();
    private static final Object[] RECENT = new Object[8 * KIB];
    private static int next;
    private static volatile Object sink;

    public static void main(String[] args) throws InterruptedException {
        fill();
        for (int round = Integer.parseInt(args[0]); round > 0; round--) {
            churn();
            leak();
            leakOutside();
            refresh();
            System.gc();
            Thread.sleep(150);
        }
    }

    private static void fill() {
        for (int i = 0; i < 6 * KIB; i++) {
            KEPT.add(new short[KIB / 2]);
        }
    }

    private static void churn() {
        for (int i = 0; i < 16 * KIB; i++) {
            sink = new long[KIB / 8];
        }
    }

    private static void leak() {
        for (int i = 0; i < KIB; i++) {
            KEPT.add(new int[KIB / 4]);
        }
    }

    private static void leakOutside() {
        KEPT.add(ByteBuffer.allocateDirect(KIB * KIB));
    }

    private static void refresh() {
        for (int i = 0; i < RECENT.length / 2; i++) {
            RECENT[next++ % RECENT.length] = new float[KIB / 4];
        }
    }
}
