package truth;

/**
 * Makes about as many bytes of garbage in each of five methods, in turns, from objects of 24 bytes to 1 MB. It prints what
 * each has made. Arguments: the absolute path of native/truth.c's library, and milliseconds of CPU time.
 */
public class Garbage {
    /** Of an array of longs, with either kind of header. */
    private static final int HEADER = 16;
    static Object kept;

    static void tiny() { kept = new long[1]; }
    static void small() { kept = new long[126]; }
    static void medium() { kept = new long[8190]; }
    static void large() { kept = new long[62_498]; }
    static void huge() { kept = new long[124_998]; }

    static void round() {
        for (int turn = 0; turn < 1024; turn++) {
            for (int i = 0; i < 40; i++) tiny();
            small();
            if (turn % 64 == 0) medium();
            if (turn % 512 == 100) large();
            if (turn == 300) huge();
        }
        book("tiny", 40 * 1024, 1);
        book("small", 1024, 126);
        book("medium", 16, 8190);
        book("large", 2, 62_498);
        book("huge", 1, 124_998);
    }

    private static void book(String method, long count, long length) {
        Ledger.account("truth.Garbage." + method).add(count * (HEADER + 8 * length));
    }

    public static void main(String[] args) throws Exception {
        Ledger.repeat(args[0], args[1], Garbage::round);
        Ledger.printMethods();
    }
}
