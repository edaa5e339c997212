package probe;

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.LongUnaryOperator;

/**
 * Has demo.Gen000001, demo.Gen000002, ... compiled on demand, and ends in any way that it is told to.
 * Prints "ready", then obeys one command a line and answers "done COMMAND". Returns when its input ends.
 */
public class Mill {
    private static final int STORM_THREADS = 2;
    private static final AtomicInteger LAST = new AtomicInteger();
    private static final List<Object> KEPT = new ArrayList<>();
    private static String template;
    static long sink;

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        template = readTemplate();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = in.readLine()) != null; ) {
            obey(command.split(" "));
            System.out.println("done " + command);
        }
    }

    private static void obey(String[] words) throws Exception {
        switch (words[0]) {
            // compile CLASSES [LETTERS]: the letters lengthen each name.
            case "compile":
                String padding = new String(new char[words.length > 2 ? Integer.parseInt(words[2]) : 0]);
                for (int left = Integer.parseInt(words[1]); left > 0; left--) {
                    KEPT.add(compileNext(padding.replace('\0', 'x')));
                }
                break;
            case "work":
                for (int i = 0; i < 20_000; i++) {
                    sink += Puppet.work(i);
                }
                break;
            case "storm":
                startStorm();
                break;
            case "sleep":
                Thread.sleep(Long.MAX_VALUE);
                break;
            case "exit":
                System.exit(7);
                break;
            case "halt":
                Runtime.getRuntime().halt(9);
                break;
            case "exhaust":
                KEPT.add(new long[1 << 30]);
                break;
            case "crash":
                Class<?> unsafe = Class.forName("sun.misc.Unsafe");
                Field instance = unsafe.getDeclaredField("theUnsafe");
                instance.setAccessible(true);
                unsafe.getMethod("putAddress", long.class, long.class).invoke(instance.get(null), 0L, 0L);
                break;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    /** Loads, compiles and unloads classes in the background, until the JVM ends. */
    private static void startStorm() throws InterruptedException {
        CountDownLatch underWay = new CountDownLatch(100);
        for (int i = 0; i < STORM_THREADS; i++) {
            Thread thread = new Thread(() -> {
                for (int made = 1; ; made++) {
                    compileNext("");
                    underWay.countDown();
                    if (made % 40 == 0) {
                        System.gc();
                    }
                }
            });
            thread.setDaemon(true);
            thread.start();
        }
        underWay.await();
    }

    private static LongUnaryOperator compileNext(String padding) {
        String name = "demo/Gen".concat(Integer.toString(1_000_000 + LAST.incrementAndGet()).substring(1));
        String renamed = template.replace(constant("demo/Gen000000"), constant(name.concat(padding)));
        try {
            Class<?> type = new Loader().define(renamed.getBytes(StandardCharsets.ISO_8859_1));
            LongUnaryOperator work = (LongUnaryOperator) type.getConstructor().newInstance();
            for (int i = 0; i < 600; i++) {
                sink += work.applyAsLong(i);
            }
            return work;
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    /** ASCII text as a class file holds it, a byte to a character. */
    static String constant(String text) {
        return "" + (char) (text.length() >> 8) + (char) (text.length() & 0xff) + text;
    }

    static String readTemplate() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try (InputStream in = Mill.class.getResourceAsStream("/demo/Gen000000.class")) {
            for (int b; (b = in.read()) >= 0; ) {
                bytes.write(b);
            }
        }
        return bytes.toString("ISO-8859-1");
    }
}
