package probe;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;

/** Prints "cpu MICROSECONDS THREAD" for each of the agent's threads, as demo.Storm does for all. */
final class ThreadTimes {
    private ThreadTimes() {}

    static void print() {
        for (File task : new File("/proc/self/task").listFiles()) {
            try {
                String name = read(task, "comm");
                long micros = Long.parseLong(read(task, "schedstat").split(" ")[0]) / 1000;
                if (name.startsWith("opjvm")) {
                    System.out.println("cpu " + micros + " " + name);
                }
            } catch (IOException threadEnded) {
                continue;
            }
        }
    }

    private static String read(File task, String name) throws IOException {
        return new String(Files.readAllBytes(new File(task, name).toPath()), StandardCharsets.UTF_8).trim();
    }
}
