package probe;

/** Runs a method whose name the JVM hands out in modified UTF-8: it ends in U+00E9, U+4E16 and U+10400. */
public class Names {
    static long sink;

    static long caf\u00e9\u4e16\ud801\udc00(long x) {
        return x * 31 + 7;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 20_000; i++) {
            sink += caf\u00e9\u4e16\ud801\udc00(i);
        }
    }
}
