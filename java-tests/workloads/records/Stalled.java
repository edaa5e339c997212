package records;

import java.nio.ByteBuffer;
import java.nio.channels.Pipe;

/** Prints "ready" when a thread is blocked halfway through one write. When its input ends, prints whether it still is. */
public class Stalled {
    static volatile boolean hasReturned;

    static void send(Pipe pipe) {
        try {
            pipe.sink().write(ByteBuffer.allocate(1 << 20));
        } catch (java.io.IOException e) {
            throw new IllegalStateException(e);
        } finally {
            hasReturned = true;
        }
    }

    public static void main(String[] args) throws Exception {
        Pipe pipe = Pipe.open();
        Thread writer = new Thread(() -> send(pipe), "writer");
        writer.setDaemon(true);
        writer.start();
        pipe.source().read(ByteBuffer.allocate(1));
        System.out.println("ready");
        System.in.read();
        System.out.println(hasReturned ? "returned" : "blocked");
    }
}
