package opjvm.harness;

import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.util.List;

/** Writes class files with names that no Java source can have. Each method is {@code static long NAME(long)}. */
public final class ClassFile {
    /** The line of every method that has one. */
    public static final int LINE = 42;

    private static final int PUBLIC = 0x1;
    private static final int STATIC = 0x8;
    /** lload_0, lconst_1, ladd, lreturn */
    private static final byte[] BYTECODE = {0x1e, 0x0a, 0x61, (byte) 0xad};

    private final ByteArrayOutputStream poolBytes = new ByteArrayOutputStream();
    private final DataOutputStream pool = new DataOutputStream(poolBytes);
    private int constants;

    private ClassFile() {}

    /** {@code sourceFile} may be null. */
    public static byte[] of(String name, String sourceFile, boolean hasLines, List<String> methods) {
        return Io.call(() -> new ClassFile().write(name, sourceFile, hasLines, methods));
    }

    private byte[] write(String name, String sourceFile, boolean hasLines, List<String> methods) throws IOException {
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        shorts(body, PUBLIC, type(name), type("java/lang/Object"), 0, 0, methods.size());
        for (String method : methods) {
            shorts(body, PUBLIC | STATIC, text(method), text("(J)J"), 1);
            ByteArrayOutputStream code = new ByteArrayOutputStream();
            shorts(code, 4, 2, 0, BYTECODE.length);
            code.write(BYTECODE);
            shorts(code, 0, hasLines ? 1 : 0);
            if (hasLines) {
                shorts(code, text("LineNumberTable"), 0, 6, 1, 0, LINE);
            }
            shorts(body, text("Code"), 0, code.size());
            code.writeTo(body);
        }
        shorts(body, sourceFile == null ? 0 : 1);
        if (sourceFile != null) {
            shorts(body, text("SourceFile"), 0, 2, text(sourceFile));
        }
        ByteArrayOutputStream file = new ByteArrayOutputStream();
        shorts(file, 0xcafe, 0xbabe, 0, 52, constants + 1);
        poolBytes.writeTo(file);
        body.writeTo(file);
        return file.toByteArray();
    }

    private int text(String text) throws IOException {
        pool.writeByte(1);
        pool.writeUTF(text);
        return ++constants;
    }

    private int type(String name) throws IOException {
        int index = text(name);
        pool.writeByte(7);
        pool.writeShort(index);
        return ++constants;
    }

    /** A four-byte field is written as two of these. */
    private static void shorts(ByteArrayOutputStream out, int... values) {
        for (int value : values) {
            out.write(value >> 8);
            out.write(value);
        }
    }
}
