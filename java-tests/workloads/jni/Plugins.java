package jni;

import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * Opens, runs and closes builds of native/plugin.c, one after the other. Prints "ready" when the first is open.
 * Arguments: native/plugin_host.c's library, milliseconds for each, and the plugins. One that is given as
 * "unpack:PATH" runs from a copy, which always has the same path and is deleted at once.
 */
public class Plugins {
    private static final String UNPACK = "unpack:";

    static native long open(String path);

    static native long call(long plugin, long x);

    static native void close(long plugin);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Path copy = Paths.get("unpacked.so").toAbsolutePath();
        for (int i = 2; i < args.length; i++) {
            boolean unpacks = args[i].startsWith(UNPACK);
            Path path = unpacks ? Files.copy(Paths.get(args[i].substring(UNPACK.length())), copy) : Paths.get(args[i]);
            long plugin = open(path.toString());
            Files.deleteIfExists(copy);
            if (plugin == 0) {
                throw new IllegalArgumentException("cannot open " + args[i]);
            }
            if (i == 2) {
                System.out.println("ready");
            }
            long x = 1;
            for (long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000; System.nanoTime() < end; ) {
                x = call(plugin, x);
            }
            close(plugin);
        }
    }
}
