package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.DumpFile;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Layout;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Opjitconv;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** {@code opjvm inspect --repair} and {@code opjvm clean}, on real dumps. */
@OnOneJdk
class RepairAndCleanIT {
    @EachWriter
    void aTornDumpIsCopiedUpToItsTearAndLeftAlone(Writer writer) throws IOException {
        byte[] torn = tornDump(writer);
        Path original = Files.write(Scratch.folder("torn").resolve("1.dump"), torn);
        Path copy = original.resolveSibling("1.dump.repaired");
        Expect.contains(Command.opjvm("inspect", "--repair", original).run().succeeded().stdout(), "wrote " + copy);

        int tear = Expect.only(Dump.parse(torn).faults()).offset();
        assertArrayEquals(Arrays.copyOf(torn, tear), Io.bytes(copy));
        assertArrayEquals(torn, Io.bytes(original));
        new DumpFile(writer).assertUsable(Io.bytes(copy));

        Result again = Command.opjvm("inspect", "--repair", "--output", original, original).run();
        assertEquals(2, again.exit(), again::toString);
        Expect.contains(again.stderr(), "it exists");
        assertArrayEquals(torn, Io.bytes(original));
    }

    @Test
    void opjitconvRejectsTheDumpThatNeededRepair() throws IOException {
        byte[] torn = tornDump(Writer.BUILT_IN);
        // opjitconv gives its reason only with --debug.
        Opjitconv.Conversion rejected = Opjitconv.convert(torn, "--debug");
        assertEquals(1, rejected.result().exit(), rejected.result()::toString);
        Expect.contains(rejected.result().stdout(), "record past end of file");
        assertFalse(rejected.elfSymbols().isPresent(), "opjitconv left a .jo file");

        Path original = Files.write(Scratch.folder("torn").resolve("1.dump"), torn);
        Command.opjvm("inspect", "--repair", original).run().succeeded();
        byte[] repaired = Io.bytes(original.resolveSibling("1.dump.repaired"));
        int regions = Dump.parse(repaired).live().size();
        Expect.atLeast(Math.max(1, regions), Opjitconv.convert(repaired).symbols().size(), "symbols after the repair");
    }

    @Test
    void cleanRemovesOnlyTheCallersDumpsOfEndedProcesses() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            long ended = tmp.attempt(Workloads.puppet()).pid();
            String inFolder = "cd " + Layout.DUMP_FOLDER + "; ";
            // Above the kernel's highest process id, so none of these is running.
            tmp.shell(inFolder + "touch " + ended + ".dump.1 5000001.dump 5000002.dump notes.txt /tmp/target;"
                    + "chown 4321 5000001.dump; ln -s /tmp/target 5000003.dump");
            try (Child running = tmp.start(Workloads.puppet().after("exec 9<" + Layout.dumpOf(5000002)))) {
                running.expect("ready");
                String before = tmp.shell(inFolder + "ls");
                List<String> doomed = List.of(Layout.dumpOf(ended).toString(), Layout.dumpOf(ended) + ".1");

                assertEquals(doomed, listed(tmp, "would remove ", "--dry-run"));
                assertEquals(before, tmp.shell(inFolder + "ls"));
                assertEquals(doomed, listed(tmp, "removed "));
                assertEquals(
                        before.lines().filter(name -> !name.startsWith(ended + ".")).toList(),
                        tmp.shell(inFolder + "ls").lines().toList());
                Expect.contains(before, running.pid() + ".dump");
            }
        }
    }

    private static List<String> listed(PrivateTmp tmp, String verb, Object... flags) {
        return tmp.command(Layout.opjvm(), "clean", List.of(flags)).run().succeeded().stdout().lines()
                .filter(line -> line.startsWith(verb + "/"))
                .map(line -> line.substring(verb.length()))
                .toList();
    }

    /** Cut inside the interpreter's load, which is long: opjitconv overlooks a tear of 8 bytes or fewer. */
    private static byte[] tornDump(Writer writer) {
        byte[] whole = Io.bytes(Workloads.puppet().writer(writer).run().dumpFile());
        return Arrays.copyOf(whole, new String(whole, ISO_8859_1).indexOf("Interpreter\0") + 999);
    }
}
