package opjvm;

import static opjvm.AttachCommandIT.assertUnharmed;
import static opjvm.AttachCommandIT.ready;
import static opjvm.AttachCommandIT.refused;
import static opjvm.AttachCommandIT.said;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.List;
import java.util.stream.Stream;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.OnG1;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.Test;

/** The states in which a JVM would answer SIGQUIT with a thread dump in its program's output. */
@OnG1
class AttachSignalIT {
    private final Launch puppet = Workloads.puppet().unattached();

    @Test
    void attachesThatOverlapSendOneSignal() {
        try (Jvm jvm = ready(puppet)) {
            List<Child> attaches = Stream.generate(() -> Command.opjvm("attach", jvm.pid()).start()).limit(4).toList();
            attaches.forEach(attach -> attach.finish().succeeded());
            assertUnharmed(jvm);
        }
    }

    /** The test plays an earlier attach, whose signal the JVM takes late. */
    @Test
    void anAttachWaitsForTheSignalOfAnEarlierOne() throws IOException, InterruptedException {
        try (Jvm jvm = ready(puppet)) {
            Path trigger = Files.createFile(inTmp(".attach_pid", jvm));
            try (Child attach = Command.opjvm("attach", jvm.pid()).start()) {
                Thread.sleep(1000);
                assertFalse(Files.exists(inTmp(".java_pid", jvm)));
                jvm.process().signal("QUIT");
                attach.finish().succeeded();
            } finally {
                Files.delete(trigger);
            }
            assertUnharmed(jvm);
        }
    }

    @Test
    void theTriggerOfAnEarlierProcessIsReplaced() throws IOException {
        Instant before = Instant.now().minusSeconds(5);
        try (Jvm jvm = ready(puppet)) {
            Path trigger = Files.setLastModifiedTime(Files.createFile(inTmp(".attach_pid", jvm)), FileTime.from(before));
            Expect.contains(said("attach", jvm.pid()), "oprofile: opened");
            assertFalse(Files.exists(trigger));
            assertUnharmed(jvm);
        }
    }

    @Test
    void anotherUsersTriggerInTheWorkingFolderIsNamed() throws IOException {
        assumeTrue(System.getProperty("user.name").equals("root"), "only root can give a file away");
        try (Jvm jvm = ready(puppet)) {
            Path trigger = Files.createFile(Path.of("/proc/" + jvm.pid() + "/cwd/.attach_pid" + jvm.pid()));
            Files.setAttribute(trigger, "unix:uid", 54321);
            Expect.contains(refused("attach", jvm.pid()), trigger.toRealPath() + " is in the way");
            assertUnharmed(jvm);
        }
    }

    @Test
    void aSocketThatWasReplacedIsNamedAndOneThatWasDeletedIsMadeAgain() throws IOException {
        try (Jvm jvm = ready(puppet); Jvm other = ready(puppet)) {
            said("attach", jvm.pid());
            said("attach", other.pid());
            other.process().signal("KILL").finish();
            Path socket = inTmp(".java_pid", jvm);
            Files.delete(socket);
            Files.move(inTmp(".java_pid", other), socket);
            Expect.contains(refused("detach", jvm.pid()), socket + " is not the socket that process");
            Files.delete(socket);
            Expect.contains(said("detach", jvm.pid()), "oprofile: closed");
            assertUnharmed(jvm);
        }
    }

    @Test
    void aBanOnAttachingIsSeenWithoutCountersAndWithoutItsFile() throws IOException {
        Path flags = Files.writeString(Scratch.folder("flags").resolve("flags"), "+DisableAttachMechanism\n");
        try (Jvm jvm = ready(puppet.flags("-XX:-UsePerfData", "-XX:Flags=" + flags))) {
            Files.delete(flags);
            assumeTrue(Command.of("head", "-c0", "/proc/" + jvm.pid() + "/mem").run().exit() == 0, "its memory is closed");
            Expect.contains(refused("attach", jvm.pid()), "-XX:+DisableAttachMechanism");
            assertUnharmed(jvm);
        }
    }

    private static Path inTmp(String stem, Jvm jvm) {
        return Path.of("/tmp", stem + jvm.pid());
    }
}
