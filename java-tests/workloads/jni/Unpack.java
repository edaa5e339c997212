package jni;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * Loads a copy of native/crunch.c and deletes it at once, as netty and zstd-jni do. Prints "ready" once it is warm.
 * Arguments: the library, and milliseconds (by default 2000).
 */
public class Unpack {
    static native long crunch(long x);

    static long caller(long x) {
        return crunch(x);
    }

    public static void main(String[] args) throws Exception {
        Path copy = Paths.get("unpacked" + System.nanoTime() + ".so").toAbsolutePath();
        Files.copy(Paths.get(args[0]), copy);
        System.load(copy.toString());
        Files.delete(copy);
        long x = 1;
        long end = System.nanoTime() + (args.length > 1 ? Long.parseLong(args[1]) : 2000) * 1_000_000;
        for (int calls = 0; System.nanoTime() < end; calls++) {
            x = caller(x);
            if (calls == 2000) {
                System.out.println("ready");
            }
        }
    }
}
