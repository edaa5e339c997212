package records;

/** Works below so many frames. Arguments: their number, and milliseconds. */
public class Deep {
    static int descend(int depth, long milliseconds) {
        if (depth == 0) {
            Service.spin(milliseconds);
            return 0;
        }
        return descend(depth - 1, milliseconds) + 1;
    }

    public static void main(String[] args) {
        descend(Integer.parseInt(args[0]), Long.parseLong(args[1]));
    }
}
