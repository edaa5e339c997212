package opjvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import opjvm.dump.Dump;
import opjvm.harness.Attach;
import opjvm.harness.Await;
import opjvm.harness.Command;
import opjvm.harness.EachWriter;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Jvm;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Observe;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Witness;
import opjvm.harness.Workloads;
import opjvm.harness.Writer;
import org.junit.jupiter.api.Test;

/** Joining a running JVM, leaving it, and being loaded more than once. */
class AttachIT {
    @EachWriter
    void anAttachReportsWhatIsCompiledAndASecondOneAddsNothing(Writer writer) {
        try (Jvm jvm = Attach.expectedBy(Workloads.turnover().unattached()).start()) {
            jvm.tell("keep 900001");
            Set<Witness.Code> compiled = Witness.compiledMethods(jvm);
            Attach.agent(jvm, writer.option());
            Attach.agent(jvm, writer.option());
            assertEquals(0, Attach.attempt(jvm, renamedCopy(), writer.option()));
            jvm.tell("keep 900002");
            jvm.awaitLoad(Workloads.generated(900002));

            // Before the end, whose replay would make up for anything missing.
            Dump dump = Observe.dump(jvm);
            compiled.retainAll(Witness.compiledMethods(jvm));
            Expect.atLeast(10, compiled.size(), "methods compiled before the attach");
            Expect.none(Witness.missingFrom(dump, compiled), "methods missing");
            assertEquals("demo/Gen900001.java:9", dump.last(Workloads.generated(900001)).lines().get(0).place());
            // On JDK 8 the witness's replay has reached the agent too.
            checkOneAgentWroteEachOnce(jvm, 900001, 900002);
        }
    }

    @EachWriter
    void theAgentGivenSeveralTimesAtLaunchIsOneAgent(Writer writer) {
        Launch launch = Workloads.turnover().writer(writer)
                .env("JAVA_TOOL_OPTIONS", "-agentpath:" + Layout.agent() + "=" + writer.option())
                .flags("-agentpath:" + renamedCopy() + "=" + writer.option());
        try (Jvm jvm = launch.start()) {
            jvm.tell("keep 900001");
            checkOneAgentWroteEachOnce(jvm, 900001);
        }
    }

    @EachWriter
    void stopClosesTheDumpAndALaterAttachKeepsItUnderANumber(Writer writer) {
        Launch launch = Workloads.turnover().unattached()
                .flags(Witness.spying(), "-agentpath:" + Layout.agent() + "=" + writer.option());
        try (Jvm jvm = Attach.expectedBy(launch).start()) {
            Path current = Layout.dumpOf(jvm.pid());
            jvm.tell("keep 900001");
            Attach.agent(jvm, "stop");
            Expect.only(Observe.closedDump(current).named(Workloads.generated(900001)));
            byte[] first = Io.bytes(current);
            Expect.none(Observe.openDumps(jvm.pid()), "dumps open after stop");
            Await.until(() -> Observe.agentThreads(jvm.pid()).isEmpty(), () -> "the agent's threads to end");
            jvm.tell("keep 900002");
            Attach.agent(jvm, "stop");
            jvm.tell("collect");

            Attach.agent(jvm);
            jvm.awaitLoad(Workloads.generated(900002));
            assertEquals(0, Attach.attempt(jvm, renamedCopy(), "stop"));
            byte[] second = Io.bytes(current);
            Expect.only(Observe.closedDump(current).named(Workloads.generated(900001)));
            Attach.agent(jvm, "names=dotted");
            jvm.tell("keep 900003");
            jvm.awaitLoad("demo.Gen900003.applyAsLong(J)J");

            Run run = finishQuietly(jvm);
            Expect.only(run.dump().named("demo.Gen900001.applyAsLong(J)J"));
            List<Path> files = Observe.dumpFiles(jvm.pid());
            assertEquals(List.of(current, Path.of(current + ".1"), Path.of(current + ".2")), files);
            assertArrayEquals(first, Io.bytes(files.get(1)));
            assertArrayEquals(second, Io.bytes(files.get(2)));

            List<String> atLaunch = Witness.requests(run, null, "ready");
            assertTrue(atLaunch.contains(Witness.LOADS_ON), atLaunch::toString);
            assertEquals(Jdk.FEATURE > 8, atLaunch.contains(Witness.UNLOADS_ON), "unload events can corrupt JDK 8");
            assertEquals(events(atLaunch, "on "),
                    events(Witness.requests(run, "done keep 900001", "done keep 900002"), "off "));
            assertEquals(Set.of(), events(Witness.requests(run, "ready", "done collect"), "on "));
        }
    }

    @EachWriter
    void aRefusedAttachLeavesNothingBehindAndALaterOneWorks(Writer writer) {
        Path log = Scratch.folder("log").resolve("agent.log");
        try (Jvm jvm = Attach.expectedBy(Workloads.turnover().unattached().flags(Witness.spying())).start()) {
            jvm.tell("keep 900001");
            refuse(jvm, writer.option(), "log=" + log, "nmes=dotted");
            refuse(jvm, "log=" + log, "opagent=/nonexistent/libopagent.so");
            refuse(jvm, writer.option(), "log=/nonexistent/agent.log");
            Path obstacle = Layout.dumpOf(jvm.pid());
            Command.of("mkdir", "-p", "-m", "1777", Layout.DUMP_FOLDER.getParent(), Layout.DUMP_FOLDER, obstacle)
                    .run().succeeded();
            refuse(jvm, writer.option(), "log=" + log);
            refuse(jvm);
            assertTrue(obstacle.toFile().delete());

            // From JDK 17 on the JVM has closed the library by now, and would crash at an event.
            jvm.tell("keep 900002");
            assertFalse(Files.exists(log));
            Expect.none(Observe.dumpFiles(jvm.pid()), "dumps");
            Expect.none(Observe.agentThreads(jvm.pid()), "threads");

            Attach.agent(jvm, writer.option());
            refuse(jvm, "stop", "debug", "limit=lots");
            jvm.tell("keep 900003");
            jvm.awaitLoad(Workloads.generated(900003));
            Run run = jvm.finish();
            run.result().succeeded();
            Expect.only(run.dump().named(Workloads.generated(900001)));
            Expect.none(Witness.requests(run, null, "done keep 900002"), "JVMTI requests by refused attaches");
            assertTrue(Witness.requests(run, null, null).contains(Witness.LOADS_ON));
            assertEquals(6, run.messages("error").size(), run::stderr);
            assertEquals(6, run.stderr().lines().count(), run::stderr);
        }
    }

    @Test
    void versionAndHelpOnAttachPrintAndStartNothing() {
        try (Jvm jvm = Attach.expectedBy(Workloads.puppet().unattached()).start()) {
            jvm.process().expect("ready");
            Attach.agent(jvm, "version", "help");
            jvm.tell("work");
            Run run = jvm.finish();
            Expect.contains(run.result().succeeded().stdout(), "oprofile-jvmti ", "Usage: ");
            assertFalse(run.leftADump());
        }
    }

    @Test
    void optionsThatJcmdCutAreRefusedWithQuotesThatWork() {
        Jdk.assumeAtLeast(9, "jcmd JVMTI.agent_load");
        try (Jvm jvm = Attach.expectedBy(Workloads.puppet().unattached()).start()) {
            jvm.tell("work");
            Expect.contains(jcmd(jvm, "names=dotted,debug=yes"), "return code: -1");
            Expect.none(Observe.dumpFiles(jvm.pid()), "dumps");
            Expect.contains(jcmd(jvm, "\"names=dotted,debug=yes\""), "return code: 0");
            Run run = jvm.finish();
            Expect.contains(Expect.only(run.messages("error")), "jcmd", "'\"names=dotted,debug=yes\"'");
            assertFalse(run.dump().named("probe.Puppet.work(J)J").isEmpty());
            assertFalse(run.messages("debug").isEmpty());
        }
    }

    private static String jcmd(Jvm jvm, String options) {
        return Command.of(Jdk.tool("jcmd"), jvm.pid(), "JVMTI.agent_load", Layout.agent(), options).run().stdout();
    }

    private static void refuse(Jvm jvm, String... options) {
        assertNotEquals(0, Attach.attempt(jvm, Layout.agent(), options), () -> String.join(",", options));
    }

    private static Path renamedCopy() {
        return Io.call(() -> Files.copy(Layout.agent(), Scratch.folder("copy").resolve("libother.so")));
    }

    private static Set<String> events(List<String> requests, String mode) {
        return requests.stream().filter(request -> request.startsWith(mode))
                .map(request -> request.substring(mode.length())).collect(Collectors.toSet());
    }

    private static Run finishQuietly(Jvm jvm) {
        Run run = jvm.finish();
        assertFalse(run.result().succeeded().stderr().contains("oprofile-jvmti:"), run::stderr);
        assertEquals(1, run.dump().closes());
        return run;
    }

    private static void checkOneAgentWroteEachOnce(Jvm jvm, int... classes) {
        assertEquals(List.of("opjvm-write"), Observe.agentThreads(jvm.pid()));
        Dump dump = finishQuietly(jvm).dump();
        Expect.only(Observe.dumpFiles(jvm.pid()));
        Expect.only(dump.named("Interpreter"));
        IntStream.of(classes).forEach(number -> Expect.only(dump.named(Workloads.generated(number))));
    }
}
