package jni;

/** Spends its time in native/crunch.c. Arguments: the library's absolute path, and milliseconds. */
public class Crunch {
    static native long crunch(long x);

    static long caller(long x) {
        return crunch(x);
    }

    public static void main(String[] args) {
        System.load(args[0]);
        long x = 1;
        for (long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000; System.nanoTime() < end; ) {
            x = caller(x);
        }
    }
}
