package real;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;

/** Keeps H2 busy with inserts, joins and errors. Arguments: milliseconds, and optionally the most rounds. */
public final class Database {
    /** In all calls. */
    static int roundsDone;

    private Database() {}

    public static void main(String[] args) throws SQLException {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1_000_000;
        int rounds = args.length > 1 ? Integer.parseInt(args[1]) : Integer.MAX_VALUE;
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:"); Statement sql = connection.createStatement()) {
            for (int round = 0; round < rounds && System.nanoTime() < end; round++) {
                sql.execute("create table orders(id int primary key, customer varchar, price decimal(9, 2), placed date)");
                sql.execute("create index on orders(customer)");
                sql.execute("insert into orders select x, 'c' || mod(x * 31, 97), x / 7.0, dateadd(day, x, date '2020-01-01')"
                        + " from system_range(1, 1000)");
                sql.execute("select a.customer, sum(b.price), max(a.placed) from orders a join orders b on a.customer = b.customer"
                        + " where regexp_like(a.customer, '[1-5]$') and a.id > " + round % 10 + " group by a.customer order by 2");
                try {
                    sql.execute("insert into orders(id) values (1)");
                } catch (SQLException duplicate) {
                    sql.execute("drop table orders");
                }
                roundsDone++;
            }
        }
    }
}
