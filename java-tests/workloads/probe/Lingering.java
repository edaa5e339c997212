package probe;

import java.lang.instrument.ClassDefinition;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.CountDownLatch;

/**
 * Commands: {@code first NAME} and {@code second NAME} start a thread that never leaves that method. {@code redefine FILE}
 * replaces this class and retransforms Thread, which needs probe.Redefiner as an agent.
 */
public class Lingering {
    static volatile long sink;

    static long spin(long x) {
        for (int i = 0; i < 2000; i++) {
            x = x * 31 + (x >>> 7); // first's work
        }
        return x;
    }

    static long whirl(long x) {
        for (int i = 0; i < 2000; i++) {
            x = x * 37 + (x >>> 9); // second's work
        }
        return x;
    }

    static void first(CountDownLatch calls) {
        for (;; calls.countDown()) sink = spin(sink); // first's call
    }

    static void second(CountDownLatch calls) {
        for (;; calls.countDown()) sink = whirl(sink);
    }

    public static void main(String[] args) throws Exception {
        Orders.serve(words -> {
            if (words[0].equals("redefine")) {
                Redefiner.instrumentation.redefineClasses(new ClassDefinition(Lingering.class, Files.readAllBytes(Paths.get(words[1]))));
                Redefiner.instrumentation.retransformClasses(Thread.class);
                return;
            }
            CountDownLatch calls = new CountDownLatch(30_000);
            Thread thread = new Thread(words[0].equals("first") ? () -> first(calls) : () -> second(calls), words[1]);
            thread.setDaemon(true);
            thread.start();
            calls.await();
        });
    }
}
