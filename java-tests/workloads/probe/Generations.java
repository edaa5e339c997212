package probe;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.ClassFileTransformer;
import java.nio.charset.StandardCharsets;
import java.security.ProtectionDomain;
import java.util.function.LongUnaryOperator;

/**
 * Runs one generation of a class after another, so that new methods get dead ones' addresses. Each has the source file
 * VerN.java. Arguments: unload, redefine or retransform, and milliseconds. The last two need probe.Redefiner as an agent.
 * A third argument has each generation bring so many classes with long names, which never run and fill a code log.
 * Prints "CLASS FILE FROM UNTIL" for each, by System.nanoTime.
 */
public final class Generations extends ClassLoader {
    private static final int KEPT_CLASSES = 3;
    private static final int BETWEEN_COLLECTIONS = 10;
    private static final long NANOS_EACH = 3_000_000;
    private static final int LONG_NAME = 60_000;
    private static String template;
    private static byte[] next;
    static long sink;

    private static final class Replacer implements ClassFileTransformer {
        @Override
        public byte[] transform(ClassLoader loader, String name, Class<?> old, ProtectionDomain domain, byte[] bytes) {
            return old == null ? null : next;
        }
    }

    public static void main(String[] args) throws Exception {
        template = Mill.readTemplate();
        Generations loader = new Generations();
        Class<?>[] kept = new Class<?>[KEPT_CLASSES];
        if (args[0].equals("retransform")) {
            Redefiner.instrumentation.addTransformer(new Replacer(), true);
        }
        String longName = "demo/" + new String(new char[LONG_NAME]).replace('\0', 'x');
        byte[] ballast = template.replace(Mill.constant("demo/Gen000000"), Mill.constant(longName)).getBytes(StandardCharsets.ISO_8859_1);
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000;
        for (int version = 1; System.nanoTime() < end || version < 5 * BETWEEN_COLLECTIONS; version++) {
            int place = version % KEPT_CLASSES;
            next = bytes(args[0].equals("unload") ? version : place, version);
            if (kept[place] == null) {
                kept[place] = (args[0].equals("unload") ? new Generations() : loader).defineClass(null, next, 0, next.length);
            } else if (args[0].equals("redefine")) {
                Redefiner.instrumentation.redefineClasses(new ClassDefinition(kept[place], next));
            } else {
                Redefiner.instrumentation.retransformClasses(kept[place]);
            }
            for (int left = args.length > 2 ? Integer.parseInt(args[2]) : 0; left > 0; left--) {
                new Generations().defineClass(null, ballast, 0, ballast.length).getConstructor().newInstance();
            }
            run(kept[place], version);
            if (args[0].equals("unload")) {
                kept[place] = null;
            }
            if (version % BETWEEN_COLLECTIONS == 0) {
                System.gc();
            }
        }
    }

    private static byte[] bytes(int number, int version) {
        return template.replace("Gen000000.java", "Ver" + digits(version) + ".java").replace("Gen000000", "Gen" + digits(number))
                .getBytes(StandardCharsets.ISO_8859_1);
    }

    private static String digits(int number) {
        return Integer.toString(1_000_000 + number).substring(1);
    }

    private static void run(Class<?> type, int version) throws Exception {
        long from = System.nanoTime();
        LongUnaryOperator work = (LongUnaryOperator) type.getConstructor().newInstance();
        while (System.nanoTime() < from + NANOS_EACH) {
            for (int i = 0; i < 1000; i++) sink = work.applyAsLong(sink);
        }
        System.out.println(type.getName() + " demo/Ver" + digits(version) + ".java " + from + " " + System.nanoTime());
    }
}
