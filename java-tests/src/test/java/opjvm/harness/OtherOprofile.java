package opjvm.harness;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Path;
import java.util.Map;

/** An opjitconv that converts nothing, and whose libbfd gives this processor a number that no real one does. */
public enum OtherOprofile {
    SHARED_LIBBFD,
    LINKED_IN,
    LINKED_IN_AT_A_FIXED_ADDRESS;

    public static final int NUMBER = 200;
    private static final String SOURCE = "standin_libbfd.c";
    private static final String LIST = "-DARCH=" + NUMBER;

    /** The environment in which it is the only program. */
    public Map<String, String> alone() {
        return Map.of("PATH", folder().toString());
    }

    public Path folder() {
        return switch (this) {
            case SHARED_LIBBFD -> {
                Path library = libbfd(NUMBER);
                yield program("-Wl,--enable-new-dtags,--no-as-needed," + library + ",-rpath," + library.getParent());
            }
            case LINKED_IN -> program(LIST, "-s", "-fPIE", "-pie");
            case LINKED_IN_AT_A_FIXED_ADDRESS -> program(LIST, "-s", "-fno-PIE", "-no-pie");
        };
    }

    /** One in LD_LIBRARY_PATH replaces that of SHARED_LIBBFD. */
    public static Path libbfd(int number) {
        return Native.library(SOURCE, "libbfd-9.so", "-DARCH=" + number, "-Wl,-soname,libbfd-9.so");
    }

    /** The folder of an opjitconv in which there is no libbfd to find. */
    public static Path inscrutable() {
        return program();
    }

    public static int numberIn(byte[] dump) {
        return ByteBuffer.wrap(dump).order(ByteOrder.nativeOrder()).getInt(12);
    }

    public static byte[] withNumber(byte[] dump, int number) {
        return ByteBuffer.wrap(dump.clone()).order(ByteOrder.nativeOrder()).putInt(12, number).array();
    }

    private static Path program(String... flags) {
        return Native.program(SOURCE, "opjitconv", flags).getParent();
    }
}
