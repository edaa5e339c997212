package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import opjvm.dump.CodeLog;

/** The agent's own log. */
public record CodeLogFile() implements OutputFile {
    @Override
    public String options() {
        return "output=codelog,dir=/tmp";
    }

    @Override
    public Path path(Object pid) {
        return Path.of("/tmp/code-" + pid + ".log");
    }

    @Override
    public List<String> symbols(byte[] bytes) {
        return CodeLog.parse(bytes).loads().stream().map(CodeLog.Load::name).toList();
    }

    @Override
    public void assertUsable(byte[] bytes) {
        assertEquals(bytes.length, CodeLog.parse(bytes).whole(), "the end of the last whole record");
        Expect.atLeast(1, symbols(bytes).size(), "symbols");
    }

    @Override
    public void assertClosed(byte[] bytes) {
        assertTrue(CodeLog.parse(bytes).closed(), "no close record");
    }
}
