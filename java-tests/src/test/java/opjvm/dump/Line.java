package opjvm.dump;

/** A line table entry. It holds from its address up to the next entry's. */
public record Line(long address, String file, int number) {
    /** As in {@code demo/Calls.java:14}. */
    public String place() {
        return file + ":" + number;
    }
}
