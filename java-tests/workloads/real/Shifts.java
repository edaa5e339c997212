package real;

import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.sql.SQLException;
import java.util.Scanner;

/** For each number in its input, runs so many rounds of {@link Database}. Their CPU time goes to standard error. */
public final class Shifts {
    private Shifts() {}

    public static void main(String[] args) throws SQLException {
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) {
            String rounds = input.nextLine();
            long start = clock.getCurrentThreadCpuTime();
            Database.main(new String[] {"1000000", rounds});
            System.err.println(clock.getCurrentThreadCpuTime() - start);
            System.out.println("done " + rounds);
        }
    }
}
