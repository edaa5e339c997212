package probe;

import java.io.File;
import java.lang.reflect.Method;
import java.nio.file.Files;

/**
 * Spends its time in a constructor, in two overloads, and under every method of a class file, all on a thread with a
 * name full of syntax. Each of those methods is {@code static long NAME(long)} and calls {@link #spin(long)}.
 * Arguments: the class file, and the thread's name.
 */
public class Awkward {
    private static final int ROUNDS = 60;
    private static final int STEPS = 1_000_000;
    static volatile long result;

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    Awkward(long x) {
        for (int i = 0; i < STEPS; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        result = x;
    }

    public static long spin(long x) {
        for (int i = 0; i < STEPS; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    static long spin(int x) {
        for (int i = 0; i < STEPS; i++) {
            x = x * 1103515245 + (x >>> 13);
        }
        return x;
    }

    public static void main(String[] args) throws Exception {
        Method[] methods = new Loader().define(Files.readAllBytes(new File(args[0]).toPath())).getDeclaredMethods();
        Thread thread = new Thread(() -> work(methods), args[1]);
        thread.start();
        thread.join();
    }

    private static void work(Method[] methods) {
        for (int round = 1; round <= ROUNDS; round++) {
            new Awkward(round);
            result = spin(round);
            for (Method method : methods) {
                try {
                    result = (Long) method.invoke(null, (long) round);
                } catch (ReflectiveOperationException e) {
                    throw new IllegalStateException(e);
                }
            }
        }
    }
}
