package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jdk;
import opjvm.harness.Layout;
import opjvm.harness.Machine;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Programs;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;

/** {@code opjvm doctor}, on this machine and on ones with something wrong. */
@OnOneJdk
class DoctorIT {
    private static final List<String> SUBJECTS = List.of("agent library", "JDK", "working folder", "kernel", "timer", "perf",
            "perf permissions", "kernel symbols", "hardware counters", "jitdump folder", "operf", "libopagent",
            "BFD number", "oprofile account", "OProfile's folder", "gprofng");
    private static final String PATH = "PATH=" + Jdk.HOME.resolve("bin") + ":" + System.getenv("PATH");
    private static final String FOLDER = "OProfile's folder";

    @Test
    void itAgreesWithTheMachineAndChangesNothing() throws IOException {
        Path perf = Programs.require("perf");
        boolean perfWorks = Command.of(perf, "record", "-N", "-e", "cpu-clock", "true").run().exit() == 0;
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            // operf would delete this dump, and the agent in the options would make another.
            tmp.shell("mkdir -p /tmp/home " + Layout.DUMP_FOLDER + "; touch " + Layout.dumpOf(4194305));
            String listing = "find /tmp -xdev ! -type d -printf '%p %m %s %T@\\n' -o -printf '%p %m\\n' | sort";
            String before = tmp.shell(listing);
            Result result = tmp.command("env", "-C", "/tmp/home", "HOME=/tmp/home", PATH,
                    "JAVA_TOOL_OPTIONS=-agentpath:" + Layout.agent(), Layout.opjvm(), "doctor").run();
            assertEquals(before, tmp.shell(listing));

            SUBJECTS.forEach(subject -> finding(result, subject));
            Expect.contains(fine(result, "JDK"), Jdk.HOME.toRealPath().toString());
            assertEquals(Layout.DUMP_FOLDER.toString(), fine(result, FOLDER));
            assertEquals(Command.of("id", "oprofile").run().exit() == 0, isFine(result, "oprofile account"));
            assertEquals(perfWorks, isFine(result, "perf"), result::toString);
            if (perfWorks) {
                Expect.contains(result.succeeded().stdout(), "opjvm record is ready, and will use " + Machine.firstSampler() + ".");
            }
        }
    }

    @Test
    void eachMissingProgramHasItsCure() {
        String empty = Scratch.folder("empty").toString();
        Result bare = Command.opjvm("doctor").env(Map.of("PATH", empty, "JAVA_HOME", empty)).run();
        assertEquals(1, bare.exit(), bare::toString);
        for (String program : List.of("JDK", "perf", "operf", "gprofng")) {
            Expect.contains(cure(bare, program).toLowerCase(), "install");
        }
        Expect.contains(bare.stdout(), "First cure the JDK.");

        Result javaOnly = Command.of(Native.program("noperf.c"), Layout.opjvm(), "doctor")
                .env(Map.of("PATH", empty, "JAVA_HOME", Jdk.HOME.toString())).run().succeeded();
        Expect.contains(javaOnly.stdout(), "opjvm record is ready, and will use timer.");
    }

    @Test
    void operfsShimIsNotTakenForHardwareCounters() {
        Result counted = Command.of(Programs.require("perf"), "stat", "-x,", "-e", "cycles:u", "true").run();
        Map<String, String> shim = Map.of("LD_PRELOAD", Native.library("softclock.c", "softclock.so").toString());
        assertEquals(counted.stderr().matches("(?s)(.*\n)?[1-9]\\d*,.*"),
                isFine(Command.opjvm("doctor").env(shim).run(), "hardware counters"), counted::toString);
    }

    @Test
    void whatRecordRefusesIsNotCalledReady() throws IOException {
        Path library = Scratch.folder("broken").resolve(Layout.agent().getFileName());
        byte[] bytes = Files.readAllBytes(Layout.agent());
        // ELF's class and machine: 32 bits, and i386.
        bytes[4] = 1;
        bytes[18] = 3;
        Files.write(library, bytes);
        Path equals = Scratch.folder("a=b");
        Files.copy(Layout.agent(), equals.resolve(library.getFileName()));
        Map.of(library.getParent(), "not a 64-bit shared library", equals, "at its \"=\"").forEach((folder, cause) -> {
            Command.of("install", "--target-directory", folder, Layout.opjvm()).run().succeeded();
            assertBothRefuse(folder.resolve("opjvm"), Scratch.folder("work"), cause, "the agent library");
        });
    }

    private static void assertBothRefuse(Path tool, Path folder, String cause, String subject) {
        Result doctor = Command.of(tool, "doctor").in(folder).run();
        assertEquals(1, doctor.exit(), doctor::toString);
        Expect.contains(doctor.stdout(), cause, "First cure " + subject);
        Expect.contains(Command.of(tool, "record", "--", "true").in(folder).run().stderr(), cause);
    }

    @Test
    void theCuresForOprofilesFolderWork() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            for (String fault : List.of("ln -s /nowhere /tmp/.oprofile", "mkdir -m 755 /tmp/.oprofile",
                    "mkdir -m 777 /tmp/.oprofile/jitdump", "chown 54322 /tmp/.oprofile")) {
                tmp.shell(fault);
                tmp.shell(cure(asUser(tmp, "/tmp"), FOLDER).replace("sudo ", ""));
                fine(asUser(tmp, "/tmp"), FOLDER);
            }
        }
    }

    @Test
    void aJitdumpFolderMustExistHaveRoomAndAllowCode() {
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            tmp.shell("mkdir /tmp/noexec /tmp/full; mount -t tmpfs -o noexec tmpfs /tmp/noexec;"
                    + "mount -t tmpfs -o size=64k tmpfs /tmp/full; cat /dev/zero >/tmp/full/filler || true");
            Map.of("/tmp/missing", "create the folder", "/tmp/noexec", "JITDUMPDIR", "/tmp/full", "free some space")
                    .forEach((folder, cure) -> Expect.contains(cure(asUser(tmp, folder), "jitdump folder"), cure));
        }
    }

    /** With no programs on PATH, which is quick. */
    private static Result asUser(PrivateTmp tmp, String jitdumpFolder) {
        return tmp.command("setpriv", "--reuid", 54321, "--regid", 54321, "--clear-groups", "env", "-i",
                "PATH=/nowhere", "JITDUMPDIR=" + jitdumpFolder, Layout.opjvm(), "doctor").run();
    }

    /** A problem without a cure does not match. */
    static Matcher finding(Result result, String subject) {
        String name = Pattern.quote(String.format("%-18s ", subject));
        Matcher lines = Pattern.compile("(?m)^(?:ok +" + name + "(?<detail>.+)|problem +" + name
                + ".+\n +cure: (?<cure>.+))").matcher(result.stdout());
        assertTrue(lines.find(), () -> "nothing on " + subject + " in " + result);
        return lines;
    }

    static boolean isFine(Result result, String subject) {
        return finding(result, subject).group("detail") != null;
    }

    private static String fine(Result result, String subject) {
        assertTrue(isFine(result, subject), result::toString);
        return finding(result, subject).group("detail");
    }

    static String cure(Result result, String subject) {
        assertTrue(!isFine(result, subject), result::toString);
        return finding(result, subject).group("cure");
    }
}
