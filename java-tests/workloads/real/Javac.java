package real;

import java.util.Arrays;
import javax.tools.ToolProvider;

/** Runs javac again and again. Arguments: milliseconds, then javac's. */
public final class Javac {
    private Javac() {}

    public static void main(String[] args) {
        for (long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000; System.nanoTime() < end; ) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, Arrays.copyOfRange(args, 1, args.length)) != 0) {
                System.exit(1);
            }
        }
    }
}
