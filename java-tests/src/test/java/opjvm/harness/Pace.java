package opjvm.harness;

/** How slow this machine is, from {@code -Dtest.slowdown}. An emulated one needs longer runs, and fewer samples a second. */
public final class Pace {
    public static final int SLOWDOWN = Integer.parseInt(System.getProperty("test.slowdown", "1"));

    private Pace() {}
}
