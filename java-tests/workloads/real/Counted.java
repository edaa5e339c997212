package real;

import java.sql.SQLException;

/** Runs {@link Database}, and prints how many rounds that has done. */
public final class Counted {
    private Counted() {}

    public static void main(String[] args) throws SQLException {
        Database.main(args);
        System.out.println("rounds=" + Database.roundsDone);
    }
}
