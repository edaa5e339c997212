package opjvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import opjvm.dump.Jitdump;
import opjvm.dump.Region;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Mill;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PerfFile;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Result;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** The jitdump and the perf map as files: where they go, what they hold, and what opjvm does with them. */
@OnOneJdk
class PerfFilesIT {
    private static final String FILES = "find /tmp -xdev -type f ! -path '/tmp/.product/*' ! -path '/tmp/.tests/*'"
            + " \\( -name '*.dump*' -o -name '*.map*' \\) | sort";

    @ParameterizedTest
    @EnumSource(PerfFile.class)
    void stopClosesTheFileAndTheNextAttachKeepsIt(PerfFile file) throws IOException {
        try (Jvm jvm = Attach.expectedBy(Workloads.puppet().unattached()).start()) {
            Path path = file.path(jvm.pid());
            Path kept = Path.of(path + ".1");
            try {
                jvm.tell("work");
                Attach.agent(jvm, file.options());
                Attach.agent(jvm, "stop");
                byte[] first = Io.bytes(path);
                assertFalse(Io.text(Path.of("/proc/" + jvm.pid() + "/maps")).contains(path.toString()));

                Attach.agent(jvm, file.options());
                Run run = jvm.finish();
                assertEquals("", run.result().succeeded().stderr());
                assertFalse(run.leftADump());
                assertArrayEquals(first, Io.bytes(kept));
                for (byte[] bytes : List.of(first, Io.bytes(path))) {
                    file.assertUsable(bytes);
                    file.assertClosed(bytes);
                    assertTrue(file.symbols(bytes).containsAll(List.of(Workloads.PUPPET_WORK, "Interpreter")));
                }
            } finally {
                Files.deleteIfExists(path);
                Files.deleteIfExists(kept);
            }
        }
    }

    @ParameterizedTest(name = "{0} {1}")
    @CsvSource(delimiter = '|', textBlock = """
            inline,dir=/tmp/a         | JITDUMPDIR=/tmp/b               | /tmp/.oprofile/jitdump/PID.dump
            output=perfmap,dir=/tmp/a | TMPDIR=/tmp/c                   | /tmp/perf-PID.map
            output=jitdump,dir=/tmp/a | JITDUMPDIR=/tmp/b               | /tmp/a/jit-PID.dump
            output=jitdump            | JITDUMPDIR=/tmp/b TMPDIR=/tmp/c | /tmp/b/jit-PID.dump
            output=jitdump            | JITDUMPDIR= TMPDIR=/tmp/c       | /tmp/c/jit-PID.dump
            output=jitdump            | JITDUMPDIR= TMPDIR=             | /tmp/jit-PID.dump
            """)
    void onlyTheFileThatWasAskedForIsMadeAndInItsPlace(String options, String variables, String expected) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            tmp.shell("mkdir /tmp/a /tmp/b /tmp/c");
            Run run = tmp.attempt(Mill.launch().options(options).after("export " + variables));
            assertEquals("", run.result().succeeded().stderr());
            assertEquals(expected.replace("PID", Long.toString(run.pid())), tmp.shell(FILES));
        }
    }

    @ParameterizedTest(name = "{1}")
    @CsvSource(delimiter = '|', textBlock = """
            true                                                | create the folder
            mkdir /tmp/a; mount -t tmpfs -o noexec tmpfs /tmp/a | give dir= a folder that is not noexec
            """)
    void aFolderThatWillNotDoStopsTheJvmAndLeavesNoFile(String setUp, String cure) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            tmp.shell(setUp);
            Run run = tmp.attempt(Mill.launch().options("output=perfmap+jitdump+oprofile,dir=/tmp/a"));
            assertEquals(1, run.result().exit(), run.result()::toString);
            Expect.contains(Expect.only(run.messages("error")), "no jitdump output", "/tmp/a", cure);
            assertEquals("", tmp.shell(FILES + "; [ ! -d /tmp/a ] || ls /tmp/a"));
        }
    }

    @ParameterizedTest
    @EnumSource(PerfFile.class)
    void noLegalNameBreaksTheFile(PerfFile file) {
        Run run = LegalNamesIT.definer().options(file.options(), "inline").run();
        byte[] bytes = take(file.path(run.pid()));
        assertEquals("", run.stderr());
        file.assertUsable(bytes);
        List<String> symbols = file.symbols(bytes);
        Expect.none(LegalNamesIT.METHODS.values().stream()
                .filter(name -> !symbols.contains("Lodd/Methods;" + name + "(J)J")).toList(), "names missing");
    }

    @Test
    void inlineStacksTileTheMethod() {
        Path folder = Scratch.folder("jitdump");
        Run run = Workloads.calls().flags("-XX:-TieredCompilation")
                .options("output=jitdump+perfmap,inline=yes,dir=" + folder).run();
        List<Region> map = PerfFile.PERFMAP.regions(take(PerfFile.PERFMAP.path(run.pid())));
        Region method = Jitdump.parse(Io.bytes(folder.resolve("jit-" + run.pid() + ".dump")))
                .last(Workloads.CALLS_RUN).region();
        long next = method.start();
        for (Region stretch : map.stream().filter(region -> method.contains(region.start())).toList()) {
            assertEquals(next, stretch.start());
            for (; next < stretch.end(); next++) {
                boolean inlined = method.lineAt(next).orElseThrow().file().equals("demo/Relay.java");
                assertEquals(Workloads.CALLS_RUN + (inlined ? "->Ldemo/Relay;forward(J)J" : ""), stretch.name());
            }
        }
        assertEquals(method.end(), next);
        assertTrue(method.lines().stream().anyMatch(line -> line.file().equals("demo/Relay.java")));
    }

    @ParameterizedTest
    @EnumSource(PerfFile.class)
    void inspectReadsAndRepairsTheFile(PerfFile file) throws IOException {
        byte[] whole;
        try (Mill mill = Mill.start(file, Mill.launch())) {
            mill.tell("compile 3");
            long pid = mill.finish().pid();
            whole = mill.bytes();
            JsonObject json = JsonParser.parseString(Command.opjvm("inspect", "--json", "--symbols", pid)
                    .env(Map.of("JITDUMPDIR", "/tmp")).run().succeeded().stdout()).getAsJsonObject();
            assertEquals(file.name().toLowerCase(Locale.ROOT), json.get("format").getAsString());
            assertEquals(file.symbols(whole), json.getAsJsonArray("symbols").asList().stream()
                    .map(symbol -> symbol.getAsJsonObject().get("name").getAsString()).toList());
        }
        byte[] torn = Arrays.copyOf(whole, file.whole(Arrays.copyOf(whole, whole.length / 2)) + 5);
        Path original = Files.write(Scratch.folder("torn").resolve("file"), torn);
        Result damaged = Command.opjvm("inspect", original).run();
        assertEquals(1, damaged.exit(), damaged::toString);
        Expect.contains(damaged.stderr(), "torn record at offset " + file.whole(torn));

        Command.opjvm("inspect", "--repair", original).run().succeeded();
        assertArrayEquals(Arrays.copyOf(torn, file.whole(torn)), Io.bytes(Path.of(original + ".repaired")));
        assertArrayEquals(torn, Io.bytes(original));
    }

    @Test
    void inspectFindsARunningJvmsJitdumpInAnyFolder() {
        Launch launch = Workloads.puppet().options("output=jitdump,dir=" + Scratch.folder("jitdump"));
        try (Jvm jvm = launch.start()) {
            jvm.tell("work");
            Await.until(() -> Command.opjvm("inspect", "--lines", "--filter", "Puppet;work", jvm.pid()).run()
                    .succeeded().stdout().contains("probe/Puppet.java:12"), () -> "the method's lines");
        }
    }

    @Test
    void cleanRemovesBothFilesOnceTheJvmHasEnded() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            String options = "output=jitdump+perfmap,dir=/tmp/a";
            tmp.shell("mkdir /tmp/a");
            long ended = tmp.attempt(Mill.launch().options(options)).pid();
            tmp.shell("cp /tmp/perf-%1$d.map /tmp/perf-%1$d.map.1".formatted(ended));
            try (Child running = tmp.start(Mill.launch().options(options))) {
                running.expect("ready");
                String before = tmp.shell(FILES);
                Expect.contains(clean(tmp, "--dry-run"), "would remove 3 files");
                assertEquals(before, tmp.shell(FILES));
                Expect.contains(clean(tmp), "removed 3 files");
                assertEquals("/tmp/a/jit-%1$d.dump\n/tmp/perf-%1$d.map".formatted(running.pid()), tmp.shell(FILES));
            }
        }
    }

    private static String clean(PrivateTmp tmp, Object... flags) {
        return tmp.command(Layout.opjvm(), "clean", "--dir", "/tmp/a", List.of(flags)).run().succeeded().stdout();
    }

    /** Reads a file and removes it. */
    private static byte[] take(Path file) {
        byte[] bytes = Io.bytes(file);
        Io.call(() -> Files.deleteIfExists(file));
        return bytes;
    }
}
