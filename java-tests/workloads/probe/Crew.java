package probe;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;

/**
 * Starts and renames threads as told on standard input. A thread with "left" in its name works only in {@link #left},
 * and one with "right" only in {@link #right}, so a sample's stack tells which name it should have.
 */
public class Crew {
    /** Longer than the kernel's names, which therefore tell no two of these threads apart. */
    static final String PREFIX = "a-crew-member-that-is-";
    static final List<Thread> IDLE = new ArrayList<>();
    static volatile long sink;

    static void left(long millis) {
        for (long until = System.nanoTime() + millis * 1_000_000; System.nanoTime() < until; ) {
            for (int i = 0; i < 1000; i++) sink += i;
        }
    }

    static void right(long millis) {
        for (long until = System.nanoTime() + millis * 1_000_000; System.nanoTime() < until; ) {
            for (int i = 0; i < 1000; i++) sink -= i;
        }
    }

    static Thread start(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    static void obey(String command, int count) throws Exception {
        switch (command) {
            case "main":
                left(count);
                break;
            case "brief":
                for (int i = 0; i < count; i++) {
                    start(PREFIX + "brief-left", () -> left(3)).join();
                    start(PREFIX + "brief-right", () -> right(3)).join();
                }
                break;
            case "same-id": // only for a PID namespace of its own
                for (int i = 0; i < 2 * count; i++) {
                    Files.write(Paths.get("/proc/sys/kernel/ns_last_pid"), "4999".getBytes());
                    Runnable work = i % 2 == 0 ? () -> left(9) : () -> right(9);
                    start(PREFIX + (i % 2 == 0 ? "again-left" : "again-right"), work).join();
                    while (Files.exists(Paths.get("/proc/self/task/5000"))) Thread.sleep(1);
                }
                break;
            case "self":
                start(PREFIX + "self-left", () -> {
                    left(count);
                    Thread.currentThread().setName(PREFIX + "self-right");
                    right(count);
                }).join();
                break;
            case "rename-main":
                Thread.currentThread().setName(PREFIX + "main-left");
                left(count);
                Thread.currentThread().setName(PREFIX + "main-right");
                right(count);
                break;
            case "other":
                CountDownLatch worked = new CountDownLatch(1);
                Semaphore renamed = new Semaphore(0);
                Thread worker = start(PREFIX + "other-left", () -> {
                    left(count);
                    worked.countDown();
                    renamed.acquireUninterruptibly();
                    right(count);
                });
                worked.await();
                Thread.sleep(250);
                worker.setName(PREFIX + "other-right");
                renamed.release();
                worker.join();
                break;
            case "odd":
                String huge = "x" + String.join("", Collections.nCopies(1_000_000, "\ud801\udc00"));
                for (String name : new String[] {"a\0\n\033[2J\ud801\udc00\ud801 <&\"", "", huge}) {
                    start(name, () -> left(count)).join();
                }
                break;
            case "idle":
                for (int i = 0; i < count; i++) {
                    IDLE.add(start(PREFIX + "idle-" + i, new Semaphore(0)::acquireUninterruptibly));
                }
                break;
            case "rename-idle":
                IDLE.get(count).setName(PREFIX + "renamed");
                break;
            case "virtual":
                ExecutorService executor =
                        (ExecutorService) Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
                Callable<Void> task = () -> {
                    Thread.currentThread().setName(PREFIX + "virtual");
                    left(1);
                    return null;
                };
                executor.invokeAll(Collections.nCopies(count, task));
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            left(0);
            right(0);
        }
        left(30);
        right(30);
        System.out.println("ready");
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            obey(line.split(" ")[0], Integer.parseInt(line.split(" ")[1]));
            System.out.println("done " + line);
        }
    }
}
