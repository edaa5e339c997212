package records;

/**
 * Does a fixed amount of work in five methods, which take 30, 25, 20, 15 and 10% of the time. Arguments: the number of
 * orders, each of about a millisecond, and by how many percent {@link #price} does more. 40 makes the run 10% longer.
 */
public final class Checkout {
    /** One percent of an order. */
    private static final int STEPS = 5000;
    private static final long MULTIPLIER = 6364136223846793005L;
    static volatile long result;

    private Checkout() {}

    static long parse(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = x * MULTIPLIER + (x >>> 29);
        }
        return x;
    }

    static long price(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = x * MULTIPLIER + (x >>> 27);
        }
        return x;
    }

    static long reserve(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = x * MULTIPLIER + (x >>> 25);
        }
        return x;
    }

    static long render(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = x * MULTIPLIER + (x >>> 23);
        }
        return x;
    }

    static long audit(long x, int steps) {
        for (int i = 0; i < steps; i++) {
            x = x * MULTIPLIER + (x >>> 21);
        }
        return x;
    }

    static long order(long x, int size, int extraPercent) {
        x = parse(x, 30 * size);
        x = price(x, 25 * size * (100 + extraPercent) / 100);
        x = reserve(x, 20 * size);
        x = render(x, 15 * size);
        return audit(x, 10 * size);
    }

    public static void main(String[] args) {
        int orders = Integer.parseInt(args[0]);
        int extraPercent = Integer.parseInt(args[1]);
        // Orders of one size could fall into step with the sampler.
        java.util.Random sizes = new java.util.Random(1);
        for (int number = 1; number <= orders; number++) {
            result = order(number, STEPS / 2 + sizes.nextInt(STEPS), extraPercent);
        }
    }
}
