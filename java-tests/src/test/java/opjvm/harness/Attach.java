package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.net.UnixDomainSocketAddress;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Loads an agent into a running JVM through HotSpot's attach socket. JDK 8's jcmd has no command for that. */
public final class Attach {
    /** The command's status, then the agent's, which JDK 8 gives without a label. */
    private static final Pattern REPLY = Pattern.compile("-?\\d+\\n(?:return code: )?(-?\\d+)\\s*");

    private Attach() {}

    /** Attaches the agent, and requires that it accepts. The JVM must have reached its main method. */
    public static void agent(Jvm jvm, String... options) {
        assertEquals(0, attempt(jvm, Layout.agent(), options), "the result of Agent_OnAttach");
    }

    /** The same, for a JVM that a profiler has started. */
    public static void agent(long pid, String... options) {
        assertEquals(0, attempt(pid, Layout.agent(), options), "the result of Agent_OnAttach");
    }

    /** Returns what the library's Agent_OnAttach returned. */
    public static int attempt(Jvm jvm, Path library, String... options) {
        return attempt(jvm.pid(), library, options);
    }

    private static int attempt(long pid, Path library, String... options) {
        String request = String.join("\0", "1", "load", library.toString(), "true", String.join(",", options), "");
        Path socket = listening(pid);
        String reply = assertTimeoutPreemptively(Await.TIMEOUT, () -> {
            try (SocketChannel channel = SocketChannel.open(UnixDomainSocketAddress.of(socket))) {
                Channels.newOutputStream(channel).write(request.getBytes(StandardCharsets.UTF_8));
                return new String(Channels.newInputStream(channel).readAllBytes(), StandardCharsets.UTF_8);
            }
        });
        Matcher result = REPLY.matcher(reply);
        assertTrue(result.matches(), () -> "the JVM replied \"" + reply + "\"");
        return Integer.parseInt(result.group(1));
    }

    /** Makes the JVM listen from its start, without JDK 21's warning about attached agents. */
    public static Launch expectedBy(Launch launch) {
        if (Jdk.FEATURE >= 21) {
            launch.flags("-XX:+EnableDynamicAgentLoading");
        }
        return launch.flags("-XX:+StartAttachListener");
    }

    static Path socketOf(long pid) {
        return Path.of("/tmp/.java_pid" + pid);
    }

    private static Path listening(long pid) {
        Path socket = socketOf(pid);
        Await.until(() -> Files.exists(socket), () -> socket + ": was the launch passed to Attach.expectedBy?");
        return socket;
    }
}
