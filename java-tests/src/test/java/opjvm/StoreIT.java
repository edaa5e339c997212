package opjvm;

import static opjvm.harness.Recorder.names;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/** A recording that stays on: it keeps to its bounds, is read by the time of day, and outlasts trouble. */
@OnOneJdk
@Execution(ExecutionMode.CONCURRENT)
class StoreIT {
    private static final List<String> SHORT_CHUNKS = List.of("-e", "wall,cpu", "--chunk", "500ms");
    private static final Map<String, String> INDIA = Map.of("TZ", "IST-5:30");

    private final Recorder recorder = Recorder.withTimer();
    private final Path store = recorder.folder.resolve("opjvm-store");

    private static Launch daily() {
        return Launch.of("records.Daily").unattached();
    }

    private Child start(String bound, String limit, List<String> options) {
        // The child of a JVM inherits SIGQUIT blocked.
        Child record = recorder.under(List.of("env", "--default-signal=QUIT"), bound, limit, options, "--", daily().words()).start();
        record.expect("ready");
        return record;
    }

    private static List<String> chunks(Path store) {
        return Files.isDirectory(store.resolve("chunks")) ? names(store.resolve("chunks")) : List.of();
    }

    /** Waits for so many more whole chunks. */
    private static void awaitChunks(Path store, int count) {
        List<String> before = chunks(store);
        Await.until(() -> chunks(store).stream().filter(name -> name.endsWith("ms.bin.zst") && !before.contains(name)).count() >= count,
                () -> count + " more chunks than " + before);
    }

    /** Returns a stretch of time in which it did nothing else. */
    private static List<Instant> perform(Child record, String task) {
        record.send(task);
        record.expect("done " + task);
        LockSupport.parkNanos(500_000_000);
        Instant from = Instant.now();
        LockSupport.parkNanos(2_000_000_000);
        Instant to = Instant.now();
        LockSupport.parkNanos(500_000_000);
        return List.of(from, to);
    }

    private static String inIndia(Instant time) {
        return DateTimeFormatter.ofPattern("HH:mm:ss.SSS").format(time.atOffset(ZoneOffset.ofHoursMinutes(5, 30)));
    }

    private static String warnings(Path store) {
        return Recorder.json(store).get("warnings").toString();
    }

    @Test
    void aRangeIsReadByTheTimeOfDayWhileTheRecordingGoesOn() {
        try (Child record = start("--max-age", "1h", SHORT_CHUNKS)) {
            Expect.contains(record.stderrSoFar(), "into opjvm-store", "wall clock at 19 Hz");
            List<Instant> morning = perform(record, "morning");
            List<Instant> evening = perform(record, "evening");
            awaitChunks(store, 4);
            String from = inIndia(morning.get(0));
            String to = inIndia(morning.get(1));
            String folded = Command.opjvm("report", store, "--from", from, "--to", to, "--format", "folded").env(INDIA).run().succeeded().stdout();
            assertTrue(folded.contains("Daily.morning") && !folded.contains("Daily.evening"), folded);
            // This thread waits throughout, so its time is exactly the range's.
            JsonObject main = Recorder.json(store, "--from", from + "+05:30", "--to", morning.get(1).toString(), "--thread", "Finalizer");
            assertEquals(Duration.between(morning.get(0), morning.get(1)).toNanos(), main.get("weight").getAsDouble(), 5e6);
            String diff = Command.opjvm("diff", store, "--before", from + ".." + to, "--after", evening.get(0) + ".." + evening.get(1),
                    "--thread", "worker", "--sort", "total").env(INDIA).run().succeeded().stdout();
            assertTrue(diff.matches("(?s).* to " + to.substring(0, 8) + " \\+05:30\n.*grew\n.*Daily.evening.*shrank\n.*Daily.morning.*"), diff);
            Expect.contains(warnings(store), "still being made");
            record.signal("QUIT").expect("Heap");
            Expect.contains(record.finish().succeeded().stderr(), "opjvm report opjvm-store --from -5m");
        }
        assertEquals(List.of("chunks", "recording.json"), names(store));
        assertEquals("[]", warnings(store));
        Command.opjvm("report", store, "--format", "html").in(recorder.folder).run().succeeded();
        assertEquals(List.of("opjvm-store", "report.html"), names(recorder.folder));
        Result outside = Command.opjvm("report", store, "--from", "2020-01-01", "--to", "0:05").run();
        assertEquals(1, outside.exit());
        Expect.contains(outside.stderr(), "the store has only the time from");
    }

    @Test
    void itStaysWithinItsSize() {
        try (Child record = start("--max-size", "1M", List.of("-e", "alloc", "--alloc-interval", "8k"))) {
            record.send("litter");
            Await.until(() -> !chunks(store).isEmpty(), () -> "a chunk");
            String first = chunks(store).get(0).substring(0, 13);
            Await.until(() -> {
                long size = Long.parseLong(Command.of("du", "--block-size=1", "--summarize", store).run().stdout().split("\t")[0]);
                assertTrue(size <= 1 << 20, () -> size + " bytes in " + chunks(store));
                LockSupport.parkNanos(100_000_000);
                return !chunks(store).get(0).startsWith(first);
            }, () -> "the first chunk to go");
            assertFalse(record.finish().succeeded().stderr().contains("warning"), record::stderrSoFar);
        }
        Expect.atLeast(3, chunks(store).size(), "chunks");
        Expect.atLeast(10_000, Recorder.json(store, "--filter", "Daily.work").get("samples").getAsLong(), "samples");
    }

    @Test
    void itGoesOnAfterAKillAndDamageAndASecondRecorderWaitsItsTurn() throws IOException {
        try (Child first = start("--max-size", "100M", SHORT_CHUNKS)) {
            awaitChunks(store, 4);
            try (Child second = start("--max-size", "100M", SHORT_CHUNKS)) {
                Expect.contains(second.stderrSoFar(), "another opjvm record is recording there");
                second.send("evening");
                ProcessHandle program = ProcessHandle.of(first.pid()).orElseThrow().children().findFirst().orElseThrow();
                // Otherwise the second could take over so soon that there is no gap.
                first.signal("STOP");
                LockSupport.parkNanos(2_000_000_000);
                first.signal("KILL");
                program.destroyForcibly();
                Await.until(() -> second.stderrSoFar().contains("again\n"), second::stderrSoFar);
                awaitChunks(store, 2);
                second.finish().succeeded();
            }
        }
        String damaged = chunks(store).get(1);
        Files.writeString(store.resolve("chunks").resolve(damaged), "damaged");
        Files.writeString(store.resolve("recording.json"), "{");
        Expect.contains(recorder.record("-o", store, "--", "true").run().stderr(), "is a store; give --max-size or --max-age");
        try (Child third = start("--max-size", "100M", SHORT_CHUNKS)) {
            third.finish().succeeded();
        }
        assertEquals(List.of("chunks", "recording.json"), names(store));
        Expect.contains(warnings(store), damaged, "record was killed", "record was not running");
        Expect.contains(String.join("\n", Recorder.folded(store)), "Daily.morning", "Daily.evening");
    }

    @Test
    void aJumpOfTheClockAgesNothingAndTimeDoes() throws IOException {
        Path shift = Files.createFile(recorder.home.resolve("days"));
        recorder.environment.putAll(Map.of("SHIFTED_CLOCK", shift.toString(), "LD_PRELOAD", Native.library("shifted_clock.c", "clock.so").toString()));
        try (Jvm jvm = Attach.expectedBy(daily()).start()) {
            jvm.process().expect("ready");
            try (Child record = recorder.record("--pid", jvm.pid(), "--max-age", "1h", SHORT_CHUNKS).start()) {
                awaitChunks(store, 2);
                String first = chunks(store).get(0);
                Result rival = recorder.record("--pid", jvm.pid(), "--max-age", "1h").run();
                assertEquals(2, rival.exit());
                Expect.contains(rival.stderr(), "another opjvm record is recording there");
                Files.writeString(shift, "five.");
                awaitChunks(store, 5);
                record.signal("TERM").finish().succeeded();
                Files.writeString(shift, "ten days..");
                recorder.record("--pid", jvm.pid(), "--max-age", "1h", "--duration", "200ms", SHORT_CHUNKS).run().succeeded();
                assertEquals(first, chunks(store).get(0));
                Expect.contains(warnings(store), "the clock jumped forward");
                recorder.record("--pid", jvm.pid(), "--max-age", "1s", "--duration", "200ms", SHORT_CHUNKS).run().succeeded();
                assertFalse(chunks(store).contains(first));
            }
        }
    }

    @Test
    void aFullDiskLosesOnlyTheTimeInWhichItIsFull() {
        try (PrivateTmp tmp = PrivateTmp.mount("8m");
                Child record = tmp.command(Layout.opjvm(), "record", "-o", "/tmp/store", "--max-size", "100M", SHORT_CHUNKS, "--", daily().words()).start()) {
            Path inside = tmp.outside(Path.of("/tmp/store"));
            awaitChunks(inside, 2);
            String first = chunks(inside).get(0);
            tmp.shell("cat /dev/zero >/tmp/filler || true");
            Await.until(() -> record.stderrSoFar().contains("the disk at /tmp is full"), record::stderrSoFar);
            perform(record, "evening");
            tmp.shell("rm /tmp/filler");
            awaitChunks(inside, 3);
            Expect.contains(record.finish().succeeded().stderr(), "recording into /tmp/store again");
            assertEquals(first, chunks(inside).get(0));
            Expect.contains(warnings(inside), "nothing was recorded");
            Expect.contains(String.join("\n", Recorder.folded(inside)), "Daily.morning", "Daily.evening");
        }
    }
}
