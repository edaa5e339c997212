package probe;

import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Its own -javaagent. Commands: {@code run} makes demo.Calls.run hot; {@code redefine CLASS FILE} replaces a class.
 */
public class Redefiner {
    static Instrumentation instrumentation;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    public static void main(String[] args) throws Exception {
        Orders.serve(words -> {
            if (words[0].equals("run")) {
                Invoke.main(new String[] {"demo.Calls", "run", "20000", "1"});
            } else {
                byte[] bytes = Files.readAllBytes(Paths.get(words[2]));
                instrumentation.redefineClasses(new ClassDefinition(Class.forName(words[1]), bytes));
            }
        });
    }
}
