package probe;

import java.nio.charset.StandardCharsets;

/** Prepares classes with the stack nearly full, each a frame further from its end. Argument: how many. */
public class Brink extends ClassLoader {
    private static Class<?>[] classes;
    private static int next;

    private static void dive() {
        try {
            dive();
        } catch (StackOverflowError full) {
            // The classes come on the way back.
        }
        try {
            // Listing its fields prepares a class.
            if (next < classes.length && classes[next].getDeclaredFields().length == 0) next++;
        } catch (StackOverflowError tooFull) {
            // The next frame tries the same class again.
        }
    }

    public static void main(String[] args) throws Exception {
        String template = Mill.readTemplate();
        Brink loader = new Brink();
        classes = new Class<?>[Integer.parseInt(args[0])];
        for (int n = 0; n < classes.length; n++) {
            String name = "Gen".concat(Integer.toString(1_000_001 + n).substring(1));
            byte[] bytes = template.replace("Gen000000", name).getBytes(StandardCharsets.ISO_8859_1);
            classes[n] = loader.defineClass(null, bytes, 0, bytes.length);
        }
        // The first use of reflection initialises classes, which must not fail.
        classes[next++].getDeclaredFields();
        dive();
    }
}
