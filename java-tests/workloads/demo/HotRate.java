package demo;

/** Prints "nanos N": the median time of one call of {@link Hot#outer}, once it is compiled. */
public class HotRate {
    private static final int BATCHES = 21;
    private static final int CALLS = 500;

    public static void main(String[] args) {
        long[] nanos = new long[BATCHES];
        long x = 1;
        for (int batch = -BATCHES / 2; batch < BATCHES; batch++) {
            long start = System.nanoTime();
            for (int call = 0; call < CALLS; call++) {
                x = Hot.outer(x, 2000);
            }
            nanos[Math.max(batch, 0)] = (System.nanoTime() - start) / CALLS;
        }
        java.util.Arrays.sort(nanos);
        System.out.println("nanos " + nanos[BATCHES / 2] + " " + (x != 0));
    }
}
