package probe;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** {@link Puppet}'s protocol, for workloads with commands of their own. A command is words with spaces between. */
final class Orders {
    interface Handler {
        void obey(String[] words) throws Exception;
    }

    private Orders() {}

    static void serve(Handler handler) throws Exception {
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = in.readLine()) != null; ) {
            handler.obey(command.split(" "));
            System.out.println("done " + command);
        }
    }
}
