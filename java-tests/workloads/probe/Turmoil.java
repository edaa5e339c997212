package probe;

/** {@link Restless}, while threads come and go and stacks overflow. */
public class Turmoil {
    static int overflow(int depth) {
        return overflow(depth + 1) + 1;
    }

    static void overflowOnce() {
        try {
            overflow(0);
        } catch (StackOverflowError expected) {
            return;
        }
    }

    static void startThreads() {
        try {
            for (int round = 0; ; round++) {
                Runnable work = round % 4 == 0 ? Turmoil::overflowOnce : () -> Busy.sink = Busy.spin(1);
                Thread thread = new Thread(null, work, "brief", 256 << 10);
                thread.start();
                thread.join();
                overflowOnce();
            }
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        Thread turmoil = new Thread(null, Turmoil::startThreads, "turmoil", 256 << 10);
        turmoil.setDaemon(true);
        turmoil.start();
        Restless.main(args);
    }
}
