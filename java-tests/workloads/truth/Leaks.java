package truth;

import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Scanner;
import java.util.zip.Deflater;

/**
 * Prints "ready", and obeys its arguments and then its input: "heap N", "keep N", "native N" or "plugin N" runs so many rounds,
 * "sleep MILLIS" rests, "collect" has a collection run, "load PATH" loads native/truth.c's library, "hooked" asks that whether the agent has its
 * calls, and "print" prints the bytes that each method has leaked. Each is answered with "done" and itself.
 */
public class Leaks {
    private static final int LENGTH = 126;
    private static final int BUFFER_SIZE = 100_000;
    private static final int PLUGIN_SIZE = 1 << 20;
    private static final List<Object> KEPT = new ArrayList<>(1 << 18);
    static Object garbage;

    static native void callPlugin(boolean leaks, long size);

    static native boolean isHooked();

    static void leakInPlugin() {
        callPlugin(true, PLUGIN_SIZE);
    }

    static void freeInPlugin() {
        callPlugin(false, PLUGIN_SIZE);
    }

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

    private static void obey(String command) throws InterruptedException {
        String[] words = command.split(" ", 2);
        int rounds = command.matches("\\w+ \\d+") ? Integer.parseInt(words[1]) : 0;
        switch (words[0]) {
            case "heap":
            case "keep":
                for (int round = 0; round < rounds; round++) {
                    leak();
                    if (words[0].equals("heap")) litter();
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
            case "plugin":
                for (int round = 0; round < rounds; round++) {
                    leakInPlugin();
                    freeInPlugin();
                }
                Ledger.account("truth.Leaks.leakInPlugin").add((long) rounds * PLUGIN_SIZE);
                break;
            case "sleep": Thread.sleep(rounds); break;
            case "load": Ledger.load(words[1]); break;
            case "hooked": System.out.println("hooked " + isHooked()); break;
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
        System.out.println("done " + command);
    }

    public static void main(String[] args) throws InterruptedException {
        System.out.println("ready");
        for (String command : args) obey(command);
        for (Scanner input = new Scanner(System.in); input.hasNextLine(); ) obey(input.nextLine());
    }
}
