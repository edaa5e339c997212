package records;

import java.util.concurrent.Semaphore;

/** Starts so many threads and prints "ready". Until its input ends, each in turn then works for 5 ms. */
public class Crowd {
    public static void main(String[] args) throws Exception {
        Semaphore turn = new Semaphore(0, true);
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            Thread thread = new Thread(() -> {
                while (true) {
                    turn.acquireUninterruptibly();
                    Service.render();
                    turn.release();
                }
            }, "member-" + i);
            thread.setDaemon(true);
            thread.start();
        }
        turn.release();
        System.out.println("ready");
        System.in.read();
    }
}
