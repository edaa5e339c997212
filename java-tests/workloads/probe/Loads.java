package probe;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.function.LongUnaryOperator;

/** Defines classes in one loader, and keeps them. Arguments: how many, and how often to call each one's method. */
public class Loads extends ClassLoader {
    public static void main(String[] args) throws Exception {
        int classes = Integer.parseInt(args[0]);
        int calls = Integer.parseInt(args[1]);
        String template = Mill.readTemplate();
        Loads loader = new Loads();
        List<Object> kept = new ArrayList<>();
        long x = 1;
        for (int n = 1; n <= classes; n++) {
            String name = "Gen".concat(Integer.toString(1_000_000 + n).substring(1));
            byte[] bytes = template.replace("Gen000000", name).getBytes(StandardCharsets.ISO_8859_1);
            Class<?> type = loader.defineClass(null, bytes, 0, bytes.length);
            kept.add(type);
            if (calls > 0) {
                LongUnaryOperator work = (LongUnaryOperator) type.getConstructor().newInstance();
                for (int i = 0; i < calls; i++) {
                    x = work.applyAsLong(x);
                }
            }
        }
        System.out.println(kept.size() + " " + (x != 0));
        ThreadTimes.print();
    }
}
