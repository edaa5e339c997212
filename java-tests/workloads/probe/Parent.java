package probe;

/**
 * Starts children from native code. Argument: the library built from children.c. Commands: {@code spawn} and
 * {@code fork} leave a child running; {@code brood} forks children that exit at once, while code is being compiled.
 */
public class Parent {
    private static native boolean spawn();

    private static native boolean fork(boolean stays);

    public static void main(String[] args) throws Exception {
        System.load(args[0]);
        Orders.serve(words -> {
            if (!(words[0].equals("brood") ? brood() : words[0].equals("fork") ? fork(true) : spawn())) {
                throw new IllegalStateException(words[0] + " failed");
            }
        });
    }

    private static boolean brood() throws Exception {
        for (int i = 0; i < 20; i++) {
            demo.Churn.main(new String[] {"10", "600"});
            if (!fork(false)) {
                return false;
            }
        }
        return true;
    }
}
