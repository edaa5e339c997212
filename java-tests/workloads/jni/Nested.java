package jni;

import java.util.Arrays;

/** Runs Plugins in an "upcall" from native code, or on a "virtual" thread. The other arguments are its own. */
public class Nested {
    static native boolean callBack(Runnable task);

    public static void main(String[] args) throws Exception {
        Runnable plugins = () -> {
            try {
                Plugins.main(Arrays.copyOfRange(args, 1, args.length));
            } catch (Exception cause) {
                throw new IllegalStateException(cause);
            }
        };
        if (args[0].equals("virtual")) {
            ((Thread) Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, plugins)).join();
        } else {
            System.load(args[1]);
            callBack(plugins);
        }
    }
}
