package truth;

/** Starts one thread after another, each of which makes 64 KiB of garbage in each of three methods. It prints what each has made. */
public class Brief {
    private static final int THREADS = 20_000;
    private static final int KIB = 64;
    static volatile Object kept;

    static void first() { allocate(); }
    static void second() { allocate(); }
    static void third() { allocate(); }

    private static void allocate() {
        // With its header, each array has 256 bytes.
        for (int i = 0; i < 4 * KIB; i++) kept = new long[30];
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < THREADS; i++) {
            Thread thread = new Thread(() -> {
                first();
                second();
                third();
            });
            thread.start();
            thread.join();
        }
        for (String method : new String[] {"first", "second", "third"}) {
            Ledger.account("truth.Brief." + method).add(1024L * KIB * THREADS);
        }
        Ledger.printMethods();
    }
}
