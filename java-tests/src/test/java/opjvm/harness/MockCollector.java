package opjvm.harness;

import com.sun.net.httpserver.Headers;
import com.sun.net.httpserver.HttpHandler;
import com.sun.net.httpserver.HttpServer;
import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsParameters;
import com.sun.net.httpserver.HttpsServer;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLParameters;

/** A server on loopback that keeps its requests. It gives the answers that it was told to in turn, and then success. */
public final class MockCollector implements AutoCloseable {
    public static final HttpHandler HANG_UP = exchange -> exchange.close();
    public static final HttpHandler SILENCE = exchange -> {};

    private static final InetSocketAddress LOOPBACK = new InetSocketAddress("127.0.0.1", 0);

    /** The time is {@link System#nanoTime}. */
    public record Request(String path, Headers headers, byte[] body, long time) {}

    public final List<Request> requests = new CopyOnWriteArrayList<>();

    private final HttpServer server;

    private MockCollector(HttpServer server, HttpHandler... answers) {
        this.server = server;
        server.createContext("/", exchange -> {
            int number = requests.size();
            byte[] body = exchange.getRequestBody().readAllBytes();
            requests.add(new Request(exchange.getRequestURI().toString(), exchange.getRequestHeaders(), body, System.nanoTime()));
            (number < answers.length ? answers[number] : answer(200, new byte[0])).handle(exchange);
        });
        server.start();
    }

    public static MockCollector answering(HttpHandler... answers) {
        return new MockCollector(Io.call(() -> HttpServer.create(LOOPBACK, 0)), answers);
    }

    /** It demands a certificate of the client. */
    public static MockCollector withTls(SSLContext context) {
        HttpsServer server = Io.call(() -> HttpsServer.create(LOOPBACK, 0));
        server.setHttpsConfigurator(new HttpsConfigurator(context) {
            @Override
            public void configure(HttpsParameters parameters) {
                SSLParameters mutual = context.getDefaultSSLParameters();
                mutual.setNeedClientAuth(true);
                parameters.setSSLParameters(mutual);
            }
        });
        return new MockCollector(server);
    }

    /** Each header is a name, a colon, a space and a value. */
    public static HttpHandler answer(int status, byte[] body, String... headers) {
        return exchange -> {
            List.of(headers).forEach(header -> exchange.getResponseHeaders().add(header.split(": ")[0], header.split(": ")[1]));
            exchange.sendResponseHeaders(status, body.length == 0 ? -1 : body.length);
            exchange.getResponseBody().write(body);
            exchange.close();
        };
    }

    public String url() {
        return (server instanceof HttpsServer ? "https" : "http") + "://127.0.0.1:" + server.getAddress().getPort();
    }

    public void await(int count) {
        Await.until(() -> requests.size() >= count, () -> count + " requests, not " + requests.size());
    }

    @Override
    public void close() {
        server.stop(0);
    }
}
