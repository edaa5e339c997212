package probe;

import demo.Churn;

/** {@link Redefiner}, while classes come and go in the background without end. */
public class Restless {
    public static void main(String[] args) throws Exception {
        Thread churn = new Thread(() -> {
            try {
                while (true) {
                    // HotSpot can crash by itself if a class dies while its code's load event is queued.
                    Churn.main(new String[] {"20000", "600", "200"});
                }
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
        churn.setDaemon(true);
        churn.start();
        Redefiner.main(args);
    }
}
