package probe;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.concurrent.Semaphore;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Holds threads in {@code spin}, each at the end of another kind of path. Argument: milliseconds.
 * Prints "THREAD CLASS.METHOD:LINE ..." for each, outermost first, from Thread.getStackTrace.
 */
public final class Held {
    private static final int WARM_CALLS = 30_000;
    private static final MethodHandle RECURSE;
    private static final Method PLAIN;
    private static final Semaphore HELD = new Semaphore(0);
    private static final Semaphore GO = new Semaphore(0);
    private static volatile boolean released;

    static {
        try {
            RECURSE = MethodHandles.lookup().findStatic(Held.class, "recurse", MethodType.methodType(void.class, int.class, int.class));
            PLAIN = Held.class.getDeclaredMethod("plain", int.class);
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    private Held() {}

    private interface Path {
        void follow(int round) throws Throwable;
    }

    private static final class Initialised {
        static {
            plain(0);
        }

        Initialised() {}
    }

    static void hold() {
        HELD.release();
        GO.acquireUninterruptibly();
        spin();
    }

    static void spin() {
        HELD.release();
        while (!released) continue;
    }

    /** Round 0 is the last. C2's code has never seen it, so it deoptimises whatever has inlined this. */
    static void plain(int round) {
        if (round == 0) hold();
    }

    static void recurse(int depth, int round) {
        if (depth == 0) {
            plain(round);
        } else if (depth % 2 == 0) {
            recurse(depth - 1, round);
        } else {
            synchronized (Thread.currentThread()) { recurse(depth - 1, round); }
        }
    }

    static void caught(int round) {
        try {
            throw new IllegalStateException() {
                private static final long serialVersionUID = 1;

                @Override
                public Throwable fillInStackTrace() { return this; }
            };
        } catch (IllegalStateException expected) {
            IntConsumer next = Held::plain;
            IntStream.of(round).map(x -> x).forEach(next);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread[] threads = {
            start("cold", 0, round -> new Initialised()),
            start("recursive", WARM_CALLS, round -> recurse(9, round)),
            start("streams", WARM_CALLS, Held::caught),
            start("handle", WARM_CALLS, round -> { RECURSE.invokeExact(2, round); }),
            start("native", 0, round -> PLAIN.invoke(null, round)),
            start("reflective", WARM_CALLS, round -> PLAIN.invoke(null, round)),
        };
        GO.release(threads.length);
        HELD.acquire(threads.length);
        Thread.sleep(50);
        for (Thread thread : threads) {
            StringBuilder line = new StringBuilder();
            Arrays.stream(thread.getStackTrace()).forEach(at ->
                    line.insert(0, " " + at.getClassName() + "." + at.getMethodName() + ":" + at.getLineNumber()));
            System.out.println(thread.getName() + line);
        }
        System.out.println("ready");
        Thread.sleep(Long.parseLong(args[0]));
        released = true;
    }

    /** Returns once the thread is held. It waits there for the others, so as to leave them the processors. */
    private static Thread start(String name, int rounds, Path path) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                for (int round = rounds; round >= 0; round--) path.follow(round);
            } catch (Throwable e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        HELD.acquire();
        return thread;
    }
}
