package probe;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Prints "ready", then obeys one command a line and answers "done COMMAND". Returns when its input ends. */
public class Puppet {
    static long sink;

    static long work(long x) {
        return x * 31 + (x >>> 7);
    }

    public static void main(String[] args) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = in.readLine()) != null; ) {
            obey(command);
            System.out.println("done " + command);
        }
    }

    private static void obey(String command) {
        switch (command) {
            case "work":
                for (int i = 0; i < 20_000; i++) {
                    sink += work(i);
                }
                break;
            case "exit":
                System.exit(7);
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }
}
