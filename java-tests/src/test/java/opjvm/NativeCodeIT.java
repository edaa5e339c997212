package opjvm;

import static opjvm.harness.Profiling.UNTIL_KILLED;
import static opjvm.harness.Recorder.folded;
import static opjvm.harness.Recorder.samples;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import opjvm.harness.Applies;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.Layout;
import opjvm.harness.Native;
import opjvm.harness.OnOneJdk;
import opjvm.harness.OnG1;
import opjvm.harness.PrivateTmp;
import opjvm.harness.Programs;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Native frames have their names and their callers, whatever becomes of their files and however those were built. */
@OnG1
class NativeCodeIT {
    private static final boolean IS_ROOT = Io.call(() -> Files.getAttribute(Path.of("/proc/self"), "unix:uid")).equals(0);
    /** Like any other user, root cannot open a deleted file without these two. This way it can still read every JDK. */
    private static final List<String> UNPRIVILEGED =
            IS_ROOT ? List.of("setpriv", "--bounding-set", "-sys_admin,-checkpoint_restore") : List.of();
    private static final String HOST = "Java_jni_Plugins_call;plugin_run;";

    private Recorder recorder = Recorder.withKernel();

    @ParameterizedTest(name = "{0}, by pid: {1}, privileged: {2}")
    @CsvSource({"kernel, false, false", "kernel, true, false", "kernel, false, true", "kernel, true, true",
        "timer, false, false", "timer, true, false", "perf, false, false", "perf, true, true"})
    void anUnpackedLibraryIsNamedAndLeft(String sampler, boolean byPid, boolean privileged) {
        Applies.everywhereIf(sampler.equals("kernel") && !privileged);
        recorder = Recorder.with(sampler);
        List<Object> java = unpack(byPid ? UNTIL_KILLED : recorder.scaled(400));
        Result result = record(privileged ? List.of() : UNPRIVILEGED, byPid, java);
        assertCrunches(folded(recorder.recording()));
        assertFalse(result.stdout().contains("cannot read"), result::stdout);
    }

    @Test
    @OnOneJdk
    void soItIsForAnotherUserInAnotherMountNamespace() {
        List<Object> become = List.of("setpriv", "--reuid", 4321, "--regid", 4321, "--clear-groups");
        try (PrivateTmp tmp = PrivateTmp.mount()) {
            assumeTrue(tmp.command(become, "test", "-r", Jdk.tool("java")).run().exit() == 0, "others cannot read the JDK");
            try (Child jvm = tmp.command(become, "unshare", "--map-current-user", "--mount", unpack(UNTIL_KILLED)).start()) {
                jvm.expect("ready");
                tmp.command(become, Layout.opjvm(), "record", "--pid", jvm.pid(), "--duration", "400ms", "-o", "out")
                        .env(Map.of("HOME", "/tmp")).run().succeeded();
            }
            assertCrunches(folded(tmp.outside(Path.of("/tmp/out"))));
        }
    }

    /** The copies come to have one path, and mostly one inode and one address. The last lives until the JVM ends. */
    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    @OnOneJdk
    void aLibraryNeverHasTheNamesOfAnotherThatHadItsPlace(String sampler) {
        recorder = Recorder.with(sampler);
        Path patched = plugin("patched", "-DEXPORTED", "-DCALLS_STRLEN", "-Wl,--hash-style=sysv,-z,norelro");
        // It moves the tables of symbols and names to a writable segment.
        Command.of("sh", "-c", "! command -v patchelf || patchelf --set-rpath /a/long/path \"$0\"", patched).run().succeeded();
        List<Path> plugins = List.of(plugin("first", "-DEXPORTED"), plugin("hidden"), patched);
        Result result = record(UNPRIVILEGED, false, plugins(recorder.scaled(400), plugins.stream().map(path -> "unpack:" + path).toList()));
        List<String> stacks = folded(recorder.recording());
        // The recorder may be quick enough to open the file.
        for (String frames : List.of("first", "(hidden|\\[unpacked\\.so])", "patched", "patched;strlen@plt")) {
            Expect.atLeast(frames.contains("@") ? 1 : 20, samples(stacks, HOST + frames), frames + " in " + stacks);
        }
        assertEquals(samples(stacks, HOST + "\\[unpacked") > 0,
                result.stdout().contains("only exported functions have names in unpacked.so"), result::stdout);
    }

    @ParameterizedTest(name = "privileged: {0}")
    @ValueSource(booleans = {false, true})
    @OnOneJdk
    void aJdkThatWasUpgradedStillHasWholeStacks(boolean privileged) {
        assumeTrue(!privileged || canMount(), "only root can open a deleted file");
        Path home = Scratch.folder("jdk");
        shell(home, """
                cp -rs "$0/." .
                for file in bin/java $(find . -name libjli.so -o -name libjvm.so); do
                    cp --remove-destination "$0/$file" "$file"
                done""", Jdk.HOME.toAbsolutePath());
        List<Object> words = RecordIT.busyForAttach().words();
        try (Child jvm = Command.of(home.resolve("bin/java"), words.subList(1, words.size())).start()) {
            jvm.expect("ready");
            shell(home, "for file in $(find . -name libjvm.so); do install \"$0\" \"$file\"; done", plugin("wrong_name"));
            recorder.under(privileged ? List.of() : UNPRIVILEGED, "--pid", jvm.pid(), "--duration", "300ms").run().succeeded();
        }
        List<String> stacks = folded(recorder.recording());
        String callers = privileged ? "JavaCalls::call_helper;" : "(JavaCalls::call_helper|\\[libjvm\\.so]);";
        List<String> whole = stacks.stream().filter(stack -> !stack.startsWith("[incomplete]")).toList();
        assertShare(stacks, samples(whole, callers + ".*" + RecordIT.SPIN), samples(stacks, RecordIT.SPIN));
    }

    /** The library and its debug file are on a file system that goes with the JVM. Only a file names its function. */
    @ParameterizedTest(name = "by pid: {0}, privileged: {1}")
    @CsvSource({"false, false", "true, false", "false, true"})
    @OnOneJdk
    void aChrootInAnotherMountNamespaceIsReadWhileItLasts(boolean byPid, boolean privileged) {
        List<String> rights = privileged ? List.of() : UNPRIVILEGED;
        List<String> unshare = List.of("unshare", "--map-root-user", "--mount");
        assumeTrue(Command.of(rights, unshare, "true").run().exit() == 0, "no user namespaces");
        Path library = withDebugLink(plugin("jailed"));
        Path inside = Scratch.folder("inside");
        String script = """
                mount --rbind / "$0"
                mount -t tmpfs tmpfs "$0$1"
                cp "$2" "$0$1"
                mkdir "$0$1/.debug"
                cp "$2.debug" "$0$1/elsewhere"
                ln -s "$1/elsewhere" "$0$1/.debug/${2##*/}.debug"
                shift 2
                exec unshare --root "$0" --wd "$PWD" "$@"
                """;
        List<Object> java = plugins(byPid ? UNTIL_KILLED : 400, List.of(inside.resolve(library.getFileName())));
        record(rights, byPid, words(unshare, List.of("sh", "-ec", script, Scratch.folder("jail"), inside, library), java));
        List<String> stacks = folded(recorder.recording());
        assertShare(stacks, samples(stacks, HOST + "jailed"), samples(stacks, "(jailed|plugin_run)"));
    }

    /** {@code cp} keeps the inode. */
    @ParameterizedTest
    @ValueSource(strings = {"kernel", "timer", "perf"})
    @OnOneJdk
    void aLibraryThatIsOverwrittenAfterItsJvmKeepsItsNames(String sampler) {
        recorder = Recorder.with(sampler);
        Path library = plugin("overwritten");
        List<Object> script = List.of("sh", "-c", "\"$@\"; cp \"$0\" '" + library + "'", plugin("wrong_name"));
        record(UNPRIVILEGED, false, words(script, plugins(recorder.scaled(300), List.of(library))));
        List<String> stacks = folded(recorder.recording());
        assertShare(stacks, samples(stacks, HOST + "overwritten"), samples(stacks, "(overwritten|wrong_name)"));
    }

    @Test
    @OnOneJdk
    void everyKindOfTableIsRead() {
        String[] debugFrame = {"-g", "-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"};
        Path stale = withDebugLink(plugin("stale"));
        shell(stale.getParent(), "objcopy --only-keep-debug \"$0\" \"$1.debug\"", plugin("wrong_name"), stale);
        Path mini = plugin("mini");
        shell(mini.getParent(), """
                objcopy --only-keep-debug "$0" symbols
                "$1" symbols
                objcopy --strip-all --add-section .gnu_debugdata=symbols.xz "$0"
                """, mini, Programs.require("xz"));
        Path sectionless = plugin("sectionless", "-DEXPORTED");
        shell(sectionless.getParent(), "for at in 40 44 60; do dd if=/dev/zero of=\"$0\" bs=1 seek=$at count=4 conv=notrunc; done",
                sectionless);
        recorder.record("--frequency", 4999, "--", plugins(150, List.of(
                plugin("framed", debugFrame), withDebugLink(plugin("linked", debugFrame)), mini, sectionless, stale,
                plugin("lazy", "-DCALLS_STRLEN"),
                plugin("guarded", "-DCALLS_STRLEN", "-fcf-protection", "-Wl,-z,ibtplt,--no-ld-generated-unwind-info"),
                plugin("bare", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer")))).run().succeeded();
        List<String> stacks = folded(recorder.recording());
        for (String name : List.of("framed", "linked", "mini", "sectionless", "lazy", "guarded")) {
            assertShare(stacks, samples(stacks, HOST + name), samples(stacks, name));
        }
        for (String name : List.of("lazy", "guarded")) {
            Expect.atLeast(1, samples(stacks, HOST + name + ";strlen@plt "), name + " in " + stacks);
        }
        assertEquals(samples(stacks, "strlen@plt"), samples(stacks, HOST + "(lazy|guarded);strlen@plt"));
        assertEquals(0, samples(stacks, "wrong_name"));
        Expect.atLeast(10, samples(stacks, HOST + "\\[libstale\\.so]"), "samples without a name");
        Expect.atLeast(10, samples(stacks, "bare"), "samples without a table");
        assertEquals(0, samples(stacks, "Java_jni_Plugins_call;bare"), "a frame is skipped");
    }

    private Result record(List<String> rights, boolean byPid, List<Object> java) {
        if (!byPid) {
            return recorder.under(rights, "--", java).run().succeeded();
        }
        try (Child jvm = Command.of(rights, java).start()) {
            jvm.expect("ready");
            return recorder.under(rights, "--pid", jvm.pid(), "--duration", recorder.scaled(400) + "ms").run().succeeded();
        }
    }

    private static void assertCrunches(List<String> stacks) {
        assertShare(stacks, samples(stacks, "Unpack\\.caller;jni\\.Unpack\\.crunch;Java_jni_Unpack_crunch;crunch_inner"),
                samples(stacks, "(crunch_inner|\\[unpacked)"));
    }

    private static void assertShare(List<String> stacks, long right, long all) {
        System.out.printf("-- native stacks that are right: %d of %d%n", right, all);
        assertTrue(all >= 10 && right >= all * 0.98, () -> right + " of " + all + " in " + stacks);
    }

    private static List<Object> unpack(int millis) {
        return Launch.of("jni.Unpack", Native.library("crunch.c", "libcrunch.so"), millis).unattached().words();
    }

    private static List<Object> plugins(int millis, List<?> plugins) {
        return words(Launch.of("jni.Plugins", Native.withJni("plugin_host.c"), millis).unattached().words(), plugins);
    }

    /** A build that the caller may change, whose hot function has this name. */
    private static Path plugin(String name, String... flags) {
        String[] all = Stream.concat(Stream.of("-DNAME=" + name), Stream.of(flags)).toArray(String[]::new);
        Path built = Native.library("plugin.c", "lib" + name + ".so", all);
        return Io.call(() -> Files.copy(built, Scratch.folder("plugin").resolve(built.getFileName())));
    }

    private static Path withDebugLink(Path library) {
        shell(library.getParent(), """
                objcopy --only-keep-debug "$0" "$0.debug"
                objcopy --strip-all --add-gnu-debuglink="$0.debug" "$0"
                """, library);
        return library;
    }

    private static boolean canMount() {
        return Command.of("unshare", "--mount", "true").run().exit() == 0;
    }

    private static void shell(Path folder, String script, Object... args) {
        Command.of("sh", "-ec", script, List.of(args)).in(folder).run().succeeded();
    }

    private static List<Object> words(List<?>... parts) {
        return Stream.of(parts).<Object>flatMap(List::stream).toList();
    }
}
