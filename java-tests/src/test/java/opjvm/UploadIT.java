package opjvm;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static opjvm.harness.MockCollector.answer;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;

import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.Arrays;
import java.util.Base64;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import opjvm.harness.Child;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jdk;
import opjvm.harness.Launch;
import opjvm.harness.MockCollector;
import opjvm.harness.MockCollector.Request;
import opjvm.harness.OnOneJdk;
import opjvm.harness.Recorder;
import opjvm.harness.Result;
import opjvm.harness.Scratch;
import org.junit.jupiter.api.Test;

/** How {@code record --otlp} deals with a collector that is busy, refuses, wants TLS, or is not there. */
@OnOneJdk
class UploadIT {
    private static final String OTLP = "OTEL_EXPORTER_OTLP_";
    private static final String SECRET = "hunter2";
    private static final byte[] EMPTY = {};

    @Test
    void onlyWhatOtlpAllowsIsSentAgainAndNoSecretGetsOut() {
        String partialSuccess = "\12\2\10\1";
        byte[] refusal = ("\22\23no such key " + SECRET).getBytes(ISO_8859_1);
        try (MockCollector collector = MockCollector.answering(answer(503, EMPTY, "Retry-After: 2"), answer(400, refusal),
                MockCollector.HANG_UP, answer(200, partialSuccess.getBytes(ISO_8859_1)), answer(429, EMPTY), answer(500, EMPTY),
                answer(502, EMPTY), answer(307, EMPTY, "Location: /elsewhere"), answer(504, EMPTY))) {
            Recorder recorder = Recorder.withTimer();
            recorder.environment.putAll(Map.of(OTLP + "HEADERS", "x-other=1", OTLP + "PROFILES_HEADERS", "x-key=Bearer%20" + SECRET,
                    OTLP + "COMPRESSION", "none", OTLP + "TIMEOUT", "0"));
            Result result;
            try (Child record = start(recorder, "--otlp", collector.url().replace("//", "//me:pw%2Fswordfish@") + "/base")) {
                collector.await(11);
                result = record.finish().succeeded();
            }
            List<Request> requests = collector.requests;
            assertEquals(List.of(1, 3, 5, 7, 9), IntStream.range(1, requests.size()).boxed()
                    .filter(at -> Arrays.equals(requests.get(at).body(), requests.get(at - 1).body())).toList(), "the retries");
            Expect.atLeast(2_000_000_000L, requests.get(1).time() - requests.get(0).time(), "nanoseconds after Retry-After");
            Expect.atLeast(500_000_000L, requests.get(3).time() - requests.get(2).time(), "nanoseconds of backoff");
            for (Request request : requests) {
                assertEquals("/base/v1development/profiles", request.path());
                assertEquals(Arrays.asList("Bearer " + SECRET, null, "Basic " + base64("me:pw/swordfish".getBytes(ISO_8859_1)), null),
                        List.of("x-key", "x-other", "authorization", "content-encoding").stream().map(request.headers()::getFirst).toList());
                Expect.contains(new String(request.body(), ISO_8859_1), "thread.name");
                assertHasNoSecret(new String(request.body(), ISO_8859_1));
            }
            assertEquals(3, result.stderr().lines().filter(line -> line.contains(collector.url())).count(), result::toString);
            Expect.contains(result.stderr(), "will try again: HTTP 503", "is missing a chunk: HTTP 400 Bad Request: no such key ***", ": 4 of ");
            assertHasNoSecret(result.stdout() + result.stderr());
            Recorder.names(recorder.recording()).forEach(name -> assertHasNoSecret(Io.text(recorder.recording().resolve(name))));
        }
    }

    @Test
    void aCollectorThatIsDownOrSilentCostsTheRecordingNothing() throws IOException {
        Recorder down = Recorder.withTimer(), silent = Recorder.withTimer(), impatient = Recorder.withTimer();
        silent.environment.put(OTLP + "TIMEOUT", "0");
        impatient.environment.put(OTLP + "PROFILES_TIMEOUT", "1000");
        try (Socket closed = new Socket(); MockCollector mute = MockCollector.answering(MockCollector.SILENCE);
                MockCollector late = MockCollector.answering(MockCollector.SILENCE)) {
            // It keeps the port from others, and does not listen.
            closed.bind(new InetSocketAddress("127.0.0.1", 0));
            try (Child first = start(down, "--otlp", "http://127.0.0.1:" + closed.getLocalPort());
                    Child second = start(silent, "--otlp", mute.url()); Child third = start(impatient, "--otlp", late.url())) {
                mute.await(1);
                late.await(2);
                // Each program ends at this line, so the recordings wait side by side.
                List.of(first, second, third).forEach(record -> record.send(""));
                Expect.contains(first.finish().succeeded().stderr(), "chunks did not reach", "Connection refused");
                Expect.contains(second.finish().succeeded().stderr(), "chunks did not reach", "no answer in time");
                Expect.contains(third.finish().succeeded().stderr(), "will try again: no answer in time");
            }
            assertEquals(1, mute.requests.size());
        }
        for (Recorder recorder : List.of(down, silent)) {
            Expect.atLeast(1, Recorder.samples(Recorder.folded(recorder.recording()), "probe.Waiting.main"), "samples");
        }
    }

    @Test
    void tlsChecksTheServerAndShowsTheClientsCertificate() throws Exception {
        Path folder = Scratch.folder("tls"), file = folder.resolve("keys.p12");
        char[] password = "changeit".toCharArray();
        Command.of(Jdk.tool("keytool"), "-genkeypair", "-keyalg", "RSA", "-keysize", 2048, "-alias", "a", "-dname", "CN=test", "-ext", "san=ip:127.0.0.1",
                "-startdate", "-1d", "-keystore", file, "-storetype", "PKCS12", "-storepass", "changeit").run().succeeded();
        KeyStore store = KeyStore.getInstance(file.toFile(), password);
        KeyManagerFactory keys = KeyManagerFactory.getInstance("PKIX");
        TrustManagerFactory trust = TrustManagerFactory.getInstance("PKIX");
        keys.init(store, password);
        trust.init(store);
        SSLContext context = SSLContext.getInstance("TLS");
        context.init(keys.getKeyManagers(), trust.getTrustManagers(), null);
        String certificate = pem(folder.resolve("certificate.pem"), "CERTIFICATE", store.getCertificate("a").getEncoded());
        String key = pem(folder.resolve("key.pem"), "PRIVATE KEY", store.getKey("a", password).getEncoded());

        try (MockCollector collector = MockCollector.withTls(context)) {
            Map<String, String> client = Map.of(OTLP + "CLIENT_CERTIFICATE", certificate, OTLP + "CLIENT_KEY", key);
            Expect.contains(brief(client, "--otlp", collector.url()).succeeded().stderr(), "invalid peer certificate");
            assertEquals(List.of(), collector.requests);

            Recorder recorder = Recorder.withTimer();
            recorder.environment.putAll(client);
            recorder.environment.put(OTLP + "PROFILES_CERTIFICATE", certificate);
            try (Child record = start(recorder, "--otlp", collector.url())) {
                collector.await(1);
                record.finish().succeeded();
            }
            assertEquals("gzip", collector.requests.get(0).headers().getFirst("content-encoding"));
        }
    }

    @Test
    void withoutTheOptionNothingIsSent() {
        try (MockCollector collector = MockCollector.answering()) {
            brief(Map.of(OTLP + "ENDPOINT", collector.url(), OTLP + "PROFILES_ENDPOINT", collector.url(), "OTEL_PROFILES_EXPORTER", "otlp",
                    OTLP + "TIMEOUT", "wrong")).succeeded();
            assertEquals(List.of(), collector.requests);
        }
    }

    @Test
    void aWrongSettingIsRefusedBeforeTheProgramStarts() {
        try (MockCollector collector = MockCollector.answering()) {
            String url = collector.url().replace("http:", "https:");
            for (String name : List.of("HEADERS", "TIMEOUT", "COMPRESSION", "CERTIFICATE", "CLIENT_KEY")) {
                assertRefused(OTLP + name, brief(Map.of(OTLP + name, SECRET), "--otlp", url));
            }
            assertRefused("%2F", brief(Map.of(), "--otlp", url.replace("//", "//127.0.0.1:1/" + SECRET + "@")));
        }
    }

    private static void assertRefused(String message, Result result) {
        assertEquals(2, result.exit(), result::toString);
        Expect.contains(Expect.only(result.stderr().lines().toList()), message);
        assertHasNoSecret(result.stderr());
    }

    private static void assertHasNoSecret(String text) {
        assertFalse(text.contains(SECRET) || text.contains("swordfish"), text);
    }

    /** The program runs until it gets a line or its input ends. By the wall clock every chunk has samples. */
    private static Child start(Recorder recorder, String... options) {
        Child record = recorder.record("-e", "wall", "--chunk", "250ms", List.of(options), "--",
                Launch.of("probe.Waiting", SECRET).unattached().words()).start();
        record.expect("ready");
        return record;
    }

    private static Result brief(Map<String, String> variables, String... options) {
        return Recorder.withTimer().record("-e", "wall", List.of(options), "--", Launch.of("probe.Waiting").unattached().words())
                .env(variables).run();
    }

    private static String pem(Path file, String label, byte[] der) throws IOException {
        return Files.writeString(file, "-----BEGIN " + label + "-----\n" + base64(der) + "\n-----END " + label + "-----\n").toString();
    }

    private static String base64(byte[] bytes) {
        return Base64.getEncoder().encodeToString(bytes);
    }
}
