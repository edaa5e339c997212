package opjvm.dump;

import static opjvm.dump.CodeLog.number;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;

/** Version 3 of samples.bin, read by docs/formats.md alone. No report has both a sample's time and its lines. */
public final class Samples {
    private static final int HEADER = 12;
    /** Java's kinds come first, and the interpreter's is the last of them. */
    public static final int INTERPRETER = 8;
    public static final int KERNEL = 12;

    /** Line 0 is unknown, and then the file is empty. */
    public record Frame(String function, String file, int line, int kind) {
        public boolean isJava() {
            return kind <= INTERPRETER;
        }

        @Override
        public String toString() {
            return line == 0 ? function : function + ":" + line;
        }
    }

    /** The frames are outermost first. {@code instruction} is the innermost one's offset and bytes, to explain a wrong stack. */
    public record Sample(String instruction, String thread, long time, List<Frame> frames) {
        public List<String> functions() {
            return frames.stream().map(Frame::function).toList();
        }

        /** It reaches its root, and has no frame that is missing or has no name. */
        public boolean isWhole() {
            return functions().stream().noneMatch(List.of("[incomplete]", "[missing frames]", "[unknown]", "Interpreter")::contains);
        }
    }

    private record Line(String file, int number) {}

    private final List<String> threads = new ArrayList<>();
    private final List<String> functions = new ArrayList<>();
    private final List<Line> lines = new ArrayList<>();
    private final List<List<Frame>> locations = new ArrayList<>();
    private final List<Long> codeStarts = new ArrayList<>();
    private final List<String> instructions = new ArrayList<>();
    private final List<List<Integer>> stacks = new ArrayList<>(List.of(List.of()));
    private final List<Sample> samples = new ArrayList<>();
    private final Map<Long, byte[]> codes = new HashMap<>();
    private final List<String> jdkVersions = new ArrayList<>();
    private long time;
    private int chunks;

    private Samples() {}

    public static List<Sample> parse(byte[] bytes) {
        return read(bytes).samples;
    }

    /** The same for a file that is still being written, whose last block may be torn. */
    public static List<Sample> parseUnfinished(byte[] bytes) {
        ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        int whole = HEADER;
        while (whole + 8 <= bytes.length && whole + 8 + file.getInt(whole) <= bytes.length) {
            whole += 8 + file.getInt(whole);
        }
        return parse(Arrays.copyOf(bytes, whole));
    }

    /** The machine code of the last piece of code that starts at this address. */
    public static byte[] code(byte[] bytes, long start) {
        return read(bytes).codes.get(start);
    }

    public static int chunks(byte[] bytes) {
        return read(bytes).chunks;
    }

    public static List<String> jdkVersions(byte[] bytes) {
        return read(bytes).jdkVersions;
    }

    private static Samples read(byte[] bytes) {
        ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
        assertEquals(3, file.getInt(HEADER - 4));
        Samples read = new Samples();
        for (int at = HEADER; at < bytes.length; at += 8 + file.getInt(at)) {
            ByteBuffer block = file.slice(at + 8, file.getInt(at));
            for (int length; block.hasRemaining() && (length = number(block)) > 0; block.position(block.position() + length)) {
                read.add(block.slice(block.position(), length));
            }
        }
        return read;
    }

    private void add(ByteBuffer record) {
        switch (number(record)) {
            case 1 -> threads.add(text(skip(skip(record))));
            case 2 -> functions.add(text(record));
            case 3 -> lines.add(new Line(text(skip(record)), number(record)));
            case 4 -> {
                text(record);
                codeStarts.add(wide(skip(record)));
                codes.put(codeStarts.get(codeStarts.size() - 1), bytes(record));
            }
            case 5 -> {
                instructions.add(instruction(record.get() == 0 ? null : codeStarts.get(number(record)), wide(record)));
                locations.add(IntStream.range(0, number(record)).mapToObj(index -> frame(record)).toList());
            }
            case 6 -> {
                List<Integer> stack = new ArrayList<>(stacks.get(number(record)).subList(0, number(record)));
                IntStream.range(0, number(record)).forEach(index -> stack.add(number(record)));
                stacks.add(stack);
            }
            case 7 -> {
                String thread = threads.get(number(record));
                List<Integer> stack = stacks.get(number(record));
                List<Frame> frames = stack.stream().flatMap(id -> locations.get(id).stream()).toList();
                time += record.get() == 0 ? 0 : wide(record);
                samples.add(new Sample(instructions.get(stack.get(stack.size() - 1)), thread, time, frames));
            }
            case 14 -> jdkVersions.add(text(skip(record)));
            case 15 -> {
                List.of(threads, functions, lines, locations, codeStarts, instructions, stacks).forEach(List::clear);
                stacks.add(List.of());
                time = 0;
                chunks++;
            }
            default -> { }
        }
    }

    private String instruction(Long start, long address) {
        byte[] code = start == null ? new byte[0] : codes.get(start);
        int offset = code.length == 0 ? 0 : (int) Math.max(0, Math.min(address - start, code.length));
        return offset + " of " + code.length + ": " + HexFormat.of().formatHex(code, offset, Math.min(offset + 16, code.length));
    }

    private Frame frame(ByteBuffer record) {
        String function = functions.get(number(record));
        Line line = record.get() == 0 ? new Line("", 0) : lines.get(number(record));
        Frame frame = new Frame(function, line.file, line.number, number(record));
        skip(record);
        return frame;
    }

    private static ByteBuffer skip(ByteBuffer record) {
        wide(record);
        return record;
    }

    private static long wide(ByteBuffer record) {
        byte next = record.get();
        return next >= 0 ? next : next & 0x7f | wide(record) << 7;
    }

    private static String text(ByteBuffer record) {
        return new String(bytes(record), StandardCharsets.UTF_8);
    }

    private static byte[] bytes(ByteBuffer record) {
        byte[] bytes = new byte[number(record)];
        record.get(bytes);
        return bytes;
    }
}
