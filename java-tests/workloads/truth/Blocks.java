package truth;

/**
 * Takes about as many bytes from each form of malloc, in turns, in blocks of 24 bytes to 1 MB, and frees them at once. It
 * prints what each method has taken. Arguments: the absolute path of native/truth.c's library, and milliseconds of CPU time.
 */
public class Blocks {
    private static final String[] METHODS = {"malloc", "calloc", "realloc", "posixMemalign", "alignedAlloc", "memalign"};
    private static final long[] SIZES = {24, 1000, 8192, 65_536, 256_000, 1_000_000};
    private static final long[] TAKEN = new long[SIZES.length];

    static native long take(int form, long size);

    static native void give(long block);

    static void malloc() { use(0); }
    static void calloc() { use(1); }
    static void realloc() { use(2); }
    static void posixMemalign() { use(3); }
    static void alignedAlloc() { use(4); }
    static void memalign() { use(5); }

    private static void use(int form) {
        give(take(form, SIZES[form]));
        TAKEN[form] += SIZES[form];
    }

    static void round() {
        for (int turn = 0; turn < 1024; turn++) {
            for (int i = 0; i < 40; i++) malloc();
            calloc();
            if (turn % 8 == 0) realloc();
            if (turn % 64 == 1) posixMemalign();
            if (turn % 256 == 2) alignedAlloc();
            if (turn == 3) memalign();
        }
    }

    public static void main(String[] args) throws Exception {
        Ledger.repeat(args[0], args[1], Blocks::round);
        for (int form = 0; form < METHODS.length; form++) Ledger.account("truth.Blocks." + METHODS[form]).add(TAKEN[form]);
        Ledger.printMethods();
    }
}
