package probe;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.LongUnaryOperator;

/**
 * Runs calls whose stacks are known: a chain of three short methods, then a detour through an interpreted method, an
 * interface call, a copying stub and a native method. Prints "ready" once they are compiled, waits for a line or the
 * end of input, and runs each part for the given milliseconds of CPU time.
 */
public class Chain {
    private static final ThreadMXBean CLOCK = ManagementFactory.getThreadMXBean();
    private static final byte[] BYTES = new byte[4096];
    private static final LongUnaryOperator[] STEPS = {new Copy(), new Native(), new Sum()};

    static long first(long x) {
        return second(x) + 1;
    }

    static long second(long x) {
        return third(x) ^ third(x + 1);
    }

    static long third(long x) {
        return x * 6364136223846793005L + (x >>> 29);
    }

    static long interpreted(long x) {
        return dispatch(x) + 1;
    }

    static long dispatch(long x) {
        for (LongUnaryOperator step : STEPS) {
            x = step.applyAsLong(x);
        }
        return x;
    }

    static final class Copy implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            System.arraycopy(BYTES, 0, BYTES, 2048, 1024 + (int) (x & 511));
            return x + 1;
        }
    }

    static final class Native implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            for (int i = 0; i < 4; i++) {
                x += Thread.holdsLock(this) ? 0 : 1;
            }
            return x;
        }
    }

    static final class Sum implements LongUnaryOperator {
        @Override
        public long applyAsLong(long x) {
            return x * x + 7;
        }
    }

    static long run(boolean detour, long millis) {
        long x = 1;
        long end = CLOCK.getCurrentThreadCpuTime() + millis * 1_000_000;
        while (CLOCK.getCurrentThreadCpuTime() < end) {
            for (int i = 0; i < 50_000; i++) {
                x = detour ? interpreted(x) : first(x);
            }
        }
        return x;
    }

    public static void main(String[] args) throws IOException {
        long x = run(false, 20) + run(true, 20);
        System.out.println("ready");
        System.in.read();
        long millis = Long.parseLong(args[0]);
        System.out.println(x + run(false, millis) + run(true, millis));
    }
}
