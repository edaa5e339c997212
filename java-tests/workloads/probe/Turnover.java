package probe;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongUnaryOperator;

/**
 * Class-loader churn on command. Use with -Xbatch.
 *
 * <ul>
 *   <li>{@code churn N} runs demo.Churn for N classes.
 *   <li>{@code keep N} compiles a class demo.GenN that stays. N has six digits.
 *   <li>{@code start} churns in the background, keeping one class in ten, until {@code pause}. It returns after the
 *       first collection. No name comes twice.
 *   <li>{@code collect} collects garbage.
 * </ul>
 */
public class Turnover {
    private static final int CALLS = 600;
    private static final int BETWEEN_COLLECTIONS = 100;
    private static final List<Object> KEPT = new CopyOnWriteArrayList<>();

    static String template;
    static long sink;
    static Thread background;
    static volatile int made;
    static volatile boolean paused;

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        byte[] bytes = Files.readAllBytes(Paths.get(Turnover.class.getResource("/demo/Gen000000.class").toURI()));
        template = new String(bytes, StandardCharsets.ISO_8859_1);
        Orders.serve(Turnover::obey);
    }

    private static void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "churn":
                demo.Churn.main(new String[] {words[1], Integer.toString(CALLS)});
                break;
            case "keep":
                KEPT.add(compile(Integer.parseInt(words[1])));
                break;
            case "start":
                start();
                break;
            case "pause":
                paused = true;
                background.join();
                break;
            case "collect":
                System.gc();
                break;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    private static void start() throws InterruptedException {
        int enough = made + BETWEEN_COLLECTIONS;
        paused = false;
        background = new Thread(Turnover::churnUntilPaused);
        background.setDaemon(true);
        background.start();
        while (made <= enough) {
            Thread.sleep(1);
        }
    }

    private static void churnUntilPaused() {
        while (!paused) {
            Object work = compile(++made);
            if (made % 10 == 0) {
                KEPT.add(work);
            }
            if (made % BETWEEN_COLLECTIONS == 0) {
                System.gc();
            }
        }
    }

    private static Object compile(int number) {
        String renamed = template.replace("Gen000000", "Gen" + Integer.toString(1_000_000 + number).substring(1));
        try {
            Class<?> type = new Loader().define(renamed.getBytes(StandardCharsets.ISO_8859_1));
            LongUnaryOperator work = (LongUnaryOperator) type.getConstructor().newInstance();
            for (int i = 0; i < CALLS; i++) {
                sink = work.applyAsLong(sink);
            }
            return work;
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }
}
