package probe;

import java.lang.reflect.Method;

/**
 * Calls a static method a fixed number of times, so that with -Xbatch it is compiled however busy the machine is.
 * Arguments: class, method, times, then the method's own long or int arguments.
 */
public class Invoke {
    public static void main(String[] args) throws Exception {
        Method method = find(Class.forName(args[0]), args[1]);
        method.setAccessible(true);
        Object[] values = new Object[method.getParameterCount()];
        for (int i = 0; i < values.length; i++) {
            values[i] = Integer.valueOf(args[3 + i]);
        }
        for (int left = Integer.parseInt(args[2]); left > 0; left--) {
            method.invoke(null, values);
        }
    }

    private static Method find(Class<?> type, String name) throws NoSuchMethodException {
        for (Method method : type.getDeclaredMethods()) {
            if (method.getName().equals(name)) {
                return method;
            }
        }
        throw new NoSuchMethodException(name);
    }
}
