package probe;

import java.io.File;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

/**
 * Defines each class file in a folder, the one called "hidden" as a hidden class, and makes their static methods and
 * a lambda hot. Use with -Xbatch.
 */
public class Definer {
    private static final int CALLS = 1000;
    private static final List<Class<?>> KEPT = new ArrayList<>();

    private static final class Loader extends ClassLoader {
        Class<?> define(byte[] bytes) {
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    public static void main(String[] args) throws Exception {
        for (File file : new File(args[0]).listFiles()) {
            byte[] bytes = Files.readAllBytes(file.toPath());
            Class<?> type = file.getName().equals("hidden") ? defineHidden(bytes) : new Loader().define(bytes);
            KEPT.add(type);
            for (Method method : type.getDeclaredMethods()) {
                for (int i = 0; i < CALLS; i++) {
                    method.invoke(null, 1L);
                }
            }
        }
        LongUnaryOperator lambda = x -> x * 31 + 7;
        for (int i = 0; i < CALLS; i++) {
            lambda.applyAsLong(i);
        }
    }

    /** By reflection, because JDK 15 replaced one way with the other. */
    private static Class<?> defineHidden(byte[] bytes) throws Exception {
        for (Method method : MethodHandles.Lookup.class.getMethods()) {
            if (method.getName().equals("defineHiddenClass")) {
                Object noOptions = Array.newInstance(method.getParameterTypes()[2].getComponentType(), 0);
                Object lookup = method.invoke(MethodHandles.lookup(), bytes, true, noOptions);
                return ((MethodHandles.Lookup) lookup).lookupClass();
            }
        }
        Field unsafe = Class.forName("sun.misc.Unsafe").getDeclaredField("theUnsafe");
        unsafe.setAccessible(true);
        return (Class<?>) unsafe.getType().getMethod("defineAnonymousClass", Class.class, byte[].class, Object[].class)
                .invoke(unsafe.get(null), Definer.class, bytes, null);
    }
}
