package truth;

import java.io.FileInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;

/**
 * Splits its CPU time about 3 to 1 between a method that is hard to sample and plain, in turns, and prints what each got.
 * Arguments: the absolute path of native/truth.c's library, milliseconds of CPU time, and system, deep, tasks or native.
 */
public class Cpu {
    private static final long PLAIN_NANOS = 125_000_000;
    private static final long HARD_NANOS = 3 * PLAIN_NANOS;
    private static final long TASK_NANOS = 500_000;
    private static final int DEPTH = 3000;

    static native long withLargeFrame(long nanos);

    static void plain() {
        long start = Ledger.threadNanos();
        Ledger.compute(PLAIN_NANOS);
        Ledger.book("truth.Cpu.plain", start);
    }

    static void inKernel() throws IOException {
        long start = Ledger.threadNanos();
        ByteBuffer buffer = ByteBuffer.allocateDirect(64 << 10);
        try (FileChannel random = new FileInputStream("/dev/urandom").getChannel()) {
            while (Ledger.threadNanos() < start + HARD_NANOS) random.read(buffer.duplicate());
        }
        Ledger.book("truth.Cpu.inKernel", start);
    }

    static void deepCaller() {
        long start = Ledger.threadNanos();
        descend(DEPTH);
        Ledger.book("truth.Cpu.deepCaller", start);
    }

    /** Its values outlive the call, so that the stack has more than 64 KiB whichever compiler has had it. */
    static long descend(int depth) {
        if (depth == 0) {
            Ledger.compute(HARD_NANOS);
            return 0;
        }
        long a = Ledger.sink, b = Ledger.sink, c = Ledger.sink, d = Ledger.sink;
        return (((descend(depth - 1) ^ a) * b) ^ c) * d;
    }

    static void task() {
        long start = Ledger.threadNanos();
        Ledger.compute(TASK_NANOS);
        Ledger.book("truth.Cpu.task", start);
    }

    static void threadForEachTask() throws InterruptedException {
        for (long end = Ledger.processNanos() + HARD_NANOS; Ledger.processNanos() < end; ) {
            Thread thread = new Thread(Cpu::task);
            thread.start();
            thread.join();
        }
    }

    static void nativeCaller() {
        long start = Ledger.threadNanos();
        Ledger.sink = withLargeFrame(HARD_NANOS);
        Ledger.book("truth.Cpu.nativeCaller", start);
    }

    public static void main(String[] args) throws Exception {
        Ledger.repeat(args[0], args[1], () -> {
            switch (args[2]) {
                case "system": inKernel(); break;
                case "deep": deepCaller(); break;
                case "tasks": threadForEachTask(); break;
                case "native": nativeCaller(); break;
                default: throw new IllegalArgumentException(args[2]);
            }
            plain();
        });
        Ledger.print();
    }
}
