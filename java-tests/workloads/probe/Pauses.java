package probe;

import java.nio.charset.StandardCharsets;
import java.util.concurrent.atomic.AtomicLong;

/**
 * Prepares so many classes and prints "ready". Until its input ends, a thread then sleeps for a millisecond and prepares
 * one more, over and over. Prints "longest=MICROSECONDS" for the slowest of those rounds.
 */
public class Pauses extends ClassLoader {
    private static final AtomicLong LONGEST = new AtomicLong();
    private final String template;
    private int made;

    Pauses() throws Exception {
        template = Mill.readTemplate();
    }

    private void prepare() throws ReflectiveOperationException {
        String name = "Gen".concat(Integer.toString(1_000_000 + ++made).substring(1));
        byte[] bytes = template.replace("Gen000000", name).getBytes(StandardCharsets.ISO_8859_1);
        Class.forName(defineClass(null, bytes, 0, bytes.length).getName(), true, this);
    }

    private void tick() {
        try {
            for (long before = System.nanoTime(), now; ; before = now) {
                Thread.sleep(1);
                prepare();
                now = System.nanoTime();
                LONGEST.accumulateAndGet(now - before, Math::max);
            }
        } catch (InterruptedException | ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Pauses loader = new Pauses();
        for (int left = Integer.parseInt(args[0]); left > 0; left--) loader.prepare();
        // So that no collection falls into the measurement.
        System.gc();
        Thread ticker = new Thread(loader::tick);
        ticker.setDaemon(true);
        ticker.start();
        Thread.sleep(500);
        LONGEST.set(0);
        System.out.println("ready");
        System.in.read();
        System.out.println("longest=" + LONGEST.get() / 1000);
    }
}
