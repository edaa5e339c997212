package truth;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.zip.Deflater;

/**
 * Prints "ready", and obeys its arguments and then its input: "heap N" or "native N" runs so many rounds, "collect" has a
 * collection run, and "print" prints the bytes that each method has leaked. Each is answered with "done".
 */
public class Leaks {
    private static final int LENGTH = 126;
    private static final int BUFFER_SIZE = 100_000;
    private static final List<Object> KEPT = new ArrayList<>(1 << 18);
    static Object garbage;

    static void leak() {
        KEPT.add(new long[LENGTH]);
    }

    static void litter() {
        for (int i = 0; i < 100; i++) garbage = new long[LENGTH];
    }

    static void neverEnded() {
        KEPT.add(new Deflater());
    }

    static void ended() {
        new Deflater().end();
    }

    static void keptBuffer() {
        KEPT.add(ByteBuffer.allocateDirect(BUFFER_SIZE));
    }

    static void freedBuffer() {
        garbage = ByteBuffer.allocateDirect(BUFFER_SIZE);
    }

    private static void obey(String[] words) throws InterruptedException {
        int rounds = words.length > 1 ? Integer.parseInt(words[1]) : 0;
        switch (words[0]) {
            case "heap":
                for (int round = 0; round < rounds; round++) {
                    leak();
                    litter();
                }
                Ledger.account("truth.Leaks.leak").add(rounds * (16 + 8L * LENGTH));
                break;
            case "native":
                for (int round = 0; round < rounds; round++) {
                    neverEnded();
                    ended();
                    keptBuffer();
                    freedBuffer();
                }
                Ledger.account("truth.Leaks.keptBuffer").add((long) rounds * BUFFER_SIZE);
                break;
            case "collect":
                garbage = null;
                // Another thread frees the buffers that have died, and the agent must have seen the last sample.
                Thread.sleep(400);
                System.gc();
                Thread.sleep(400);
                break;
            case "print": Ledger.printMethods(); break;
            default: throw new IllegalArgumentException(words[0]);
        }
        System.out.println("done");
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ready");
        for (String command : args) obey(command.split(" "));
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) obey(input.nextLine().split(" "));
    }
}
