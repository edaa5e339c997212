package opjvm.harness;

import java.time.Duration;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.Supplier;

/** Waiting for something to happen, in place of sleeping and hoping. */
public final class Await {
    /** Only there to turn a hang into a failure. */
    static final Duration TIMEOUT = Duration.ofMinutes(Math.max(2, Pace.SLOWDOWN / 2));

    private Await() {}

    public static void until(BooleanSupplier condition, Supplier<String> what) {
        long deadline = System.nanoTime() + TIMEOUT.toNanos();
        while (!condition.getAsBoolean()) {
            if (System.nanoTime() - deadline > 0) {
                throw new AssertionError("gave up waiting for " + what.get());
            }
            LockSupport.parkNanos(5_000_000);
        }
    }
}
