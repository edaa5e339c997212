package truth;

import java.util.concurrent.locks.LockSupport;

/**
 * JDK 21 and later. Two endpoints on virtual threads park and then make garbage in shared code, 3 to 1. It prints what each
 * has made. Arguments: the absolute path of native/truth.c's library, and milliseconds of CPU time.
 */
public class Requests {
    private static final int DEPTH = 30;
    private static final int ARRAYS = 1000;
    static Object kept;

    static void checkout() { Ledger.account("truth.Requests.checkout").add(layer(DEPTH, 3 * ARRAYS)); }
    static void browse() { Ledger.account("truth.Requests.browse").add(layer(DEPTH, ARRAYS)); }

    static long layer(int depth, int arrays) {
        if (depth > 0) return layer(depth - 1, arrays);
        LockSupport.parkNanos(100_000);
        for (int i = 0; i < arrays; i++) kept = new long[126];
        return arrays * 1024L;
    }

    public static void main(String[] args) throws Exception {
        Ledger.repeat(args[0], args[1], () -> {
            Thread first = Thread.startVirtualThread(Requests::checkout);
            Thread.startVirtualThread(Requests::browse).join();
            first.join();
        });
        Ledger.printMethods();
    }
}
