package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Mill;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Run;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Several users share the dump's folders. */
@OnOneJdk
class SecondUserIT {
    private static final int ROOT = 0;
    private static final int FIRST = 54321;
    private static final int SECOND = 54322;
    private static final String FOLDERS = Layout.DUMP_FOLDER.getParent() + " " + Layout.DUMP_FOLDER;

    @ParameterizedTest(name = "umask {0}")
    @ValueSource(strings = {"000", "022", "077", "777"})
    void oneUsersFoldersServeTheNext(String umask) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            for (int user : List.of(FIRST, SECOND)) {
                assertEquals("", runAs(user, tmp, Mill.launch().after("umask " + umask)).stderr());
                assertEquals("1777\n1777", tmp.shell("stat -c %a " + FOLDERS));
            }
        }
    }

    /** Left to itself, the library would make the folders under the umask. */
    @EachWriter
    void rootsFoldersServeEveryUserWithTheNamedWriter(Writer writer) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assertEquals("", runAs(ROOT, tmp, Mill.launch().writer(writer).after("umask 077")).stderr());
            assertEquals("1777\n1777", tmp.shell("stat -c %a " + FOLDERS));
            for (String umask : List.of("077", "777")) {
                assertEquals("", runAs(SECOND, tmp, Mill.launch().writer(writer).after("umask " + umask)).stderr());
            }
        }
    }

    @ParameterizedTest(name = "{0}")
    @EnumSource(names = {"STAND_IN", "LIBOPAGENT"})
    void theLibraryIsUsedOnlyWhereNoOtherUserCanSwapFiles(Writer library) {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            String safe = "mkdir -p " + FOLDERS + "; chown 0 " + FOLDERS + "; chmod 1777 " + FOLDERS;
            tmp.shell(safe);
            Expect.contains(writerChosen(tmp, library), "with libopagent");
            for (String change : List.of("chown " + FIRST + " " + Layout.DUMP_FOLDER.getParent(),
                    "chown " + FIRST + " " + Layout.DUMP_FOLDER, "chmod -t " + Layout.DUMP_FOLDER)) {
                tmp.shell(safe + "; " + change);
                Expect.contains(writerChosen(tmp, library), "with the built-in writer");
            }
            Run named = runAs(SECOND, tmp, Mill.launch().writer(library));
            Expect.contains(Expect.only(named.messages("warning")), "not using", "the built-in writer takes over");
        }
    }

    @Test
    void foldersThatShutUsOutGetTheCure() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            tmp.shell("mkdir -m 755 " + FOLDERS);
            Run run = tmp.attemptAs(SECOND, Mill.launch());
            assertEquals("ready\n", run.result().succeeded().stdout());
            Expect.contains(Expect.only(run.messages("warning")), "Permission denied", "chmod 1777");
        }
    }

    private static String writerChosen(PrivateTmp tmp, Writer library) {
        String findable = "export LD_LIBRARY_PATH='" + library.library().orElseThrow().getParent() + "'";
        Run run = runAs(SECOND, tmp, Mill.launch().options("opagent=auto", "debug").after(findable));
        assertEquals(List.of(), run.messages("warning"));
        return Expect.only(run.messages("debug").stream().filter(line -> line.startsWith("oprofile: writing")).toList());
    }

    /** Requires a sound dump that is the user's alone. */
    private static Run runAs(int user, PrivateTmp tmp, Launch launch) {
        Run run = tmp.attemptAs(user, launch);
        assertEquals("ready\n", run.result().succeeded().stdout());
        Path path = Layout.dumpOf(run.pid());
        assertEquals(user + " 600", tmp.shell("stat -c '%u %a' " + path));
        Dump dump = Dump.parse(tmp.bytes(path));
        Expect.none(dump.faults(), "faults");
        dump.last("Interpreter");
        assertEquals(1, dump.closes());
        return run;
    }
}
