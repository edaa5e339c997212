package probe;

/** Waits for a line on its standard input, or for the end of that. It lasts long enough to be sampled in any case. */
public final class Waiting {
    private Waiting() {}

    public static void main(String[] args) throws Exception {
        System.out.println("ready");
        Thread.sleep(200);
        System.in.read();
    }
}
