package opjvm.dump;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;

/** The code log, read by docs/formats.md alone. {@code whole} is the offset behind the last whole record. */
public record CodeLog(List<Load> loads, List<Type> classes, List<Note> notes, int withBytes, int unloads,
        boolean closed, int whole) {
    private static final int HEADER = 24;
    private static final int PREFIX = 16;
    private static final int[] OPERANDS_OF_RULE = {0, 2, 0, 0, 2, 2, 2};

    /** Each stack is its places, outermost first, as in {@code demo/A.java:3}. */
    public record Load(String name, int kind, int unwindRows, Set<List<String>> stacks) {}

    /** One version of a class. {@code lines} has each method's lines, by its name and descriptor. */
    public record Type(long since, String name, String source, Map<String, List<Integer>> lines, List<Long> addresses) {}

    /** A record of a thread or a library. */
    public record Note(int type, ByteBuffer fields) {}

    private record Method(String symbol, String source) {}

    /** Fails the test if the bytes are unsound, a torn last record aside. */
    public static CodeLog parse(byte[] bytes) {
        ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
        assertEquals(List.of(0x4C434A4F, 1), List.of(file.getInt(0), file.getInt(4)));
        List<Method> methods = new ArrayList<>();
        List<Load> loads = new ArrayList<>();
        List<Type> classes = new ArrayList<>();
        List<Note> notes = new ArrayList<>();
        TreeMap<Long, Long> live = new TreeMap<>();
        long time = file.getLong(16);
        int unloads = 0;
        int withBytes = 0;
        boolean closed = false;
        int at = HEADER;
        for (int size; bytes.length - at >= PREFIX && (size = file.getInt(at + 4)) <= bytes.length - at; at += size) {
            assertFalse(closed, "a record after the close");
            assertTrue(time <= file.getLong(at + 8), "time runs back");
            time = file.getLong(at + 8);
            ByteBuffer body = file.slice(at + PREFIX, size - PREFIX).order(ByteOrder.nativeOrder());
            switch (file.getInt(at)) {
                case 0 -> methods.add(new Method("L" + text(body) + ";" + text(body) + text(body), text(body)));
                case 1 -> loads.add(load(body, methods, live));
                case 2 -> {
                    assertTrue(live.remove(body.getLong()) != null, "an unload of nothing");
                    unloads++;
                }
                case 3 -> closed = true;
                case 4 -> {
                    long start = body.getLong();
                    assertEquals(live.get(start), start + body.remaining(), "the end of a region's bytes");
                    body.position(body.limit());
                    withBytes++;
                }
                case 5 -> classes.add(type(body));
                case 6 -> frame(body, live);
                case 7, 8 -> {
                    notes.add(new Note(file.getInt(at), body.duplicate().order(body.order())));
                    body.position(body.limit());
                }
                case 9 -> assertTrue(body.getLong() <= body.getLong(), "a pause that ends before it starts");
                case 10 -> {
                    assertTrue(live.containsKey(body.getLong()), "a compilation of nothing");
                    assertTrue(body.getLong() > 0, "a compilation without a time");
                }
                case 11 -> {
                    long start = body.getLong();
                    assertTrue(live.containsKey(start), "the safepoints of nothing");
                    while (body.hasRemaining()) {
                        assertTrue(start + number(body) <= live.get(start), "a safepoint outside its code");
                    }
                }
                case 12 -> assertTrue(body.getLong() >= 0 && number(body) <= 1, "the edge of a gap in the classes");
                default -> throw new AssertionError("record type " + file.getInt(at) + " at " + at);
            }
            assertEquals(0, body.remaining(), "bytes left in a record");
        }
        return new CodeLog(loads, classes, notes, withBytes, unloads, closed, at);
    }

    private static Load load(ByteBuffer body, List<Method> methods, TreeMap<Long, Long> live) {
        long start = body.getLong();
        int size = number(body);
        Map.Entry<Long, Long> below = live.lowerEntry(start + size);
        assertTrue(size > 0 && (below == null || below.getValue() <= start), "an empty or overlapping region");
        live.put(start, start + size);
        int rows = number(body);
        for (int row = 0; row < rows; row++) {
            assertTrue(number(body) < size, "an unwind row outside its region");
            for (int left = OPERANDS_OF_RULE[number(body)]; left > 0; left--) {
                number(body);
            }
        }
        int kind = number(body);
        if (kind == 0) {
            return new Load(text(body), kind, rows, Set.of());
        }
        String name = methods.get(number(body)).symbol;
        List<List<String>> stacks = new ArrayList<>();
        List<String> stack = List.of();
        for (int covered = 0; covered != size; stacks.add(stack)) {
            covered += number(body);
            stack = new ArrayList<>(stack.subList(0, number(body)));
            for (int left = number(body); left > 0; left--) {
                stack.add(methods.get(number(body)).source + ":" + number(body));
            }
        }
        return new Load(name, kind, rows, Set.copyOf(stacks));
    }

    private static Type type(ByteBuffer body) {
        Type type = new Type(body.getLong(), text(body), text(body), new TreeMap<>(), new ArrayList<>());
        int sourceMap = number(body);
        body.position(body.position() + sourceMap);
        for (int methods = number(body); methods > 0; methods--) {
            type.addresses.add(body.getLong());
            assertTrue(body.getLong() != 0, "bytecodes without an address");
            int size = number(body);
            List<Integer> lines = new ArrayList<>();
            type.lines.put(text(body) + text(body), lines);
            for (int left = number(body); left > 0; left--) {
                assertTrue(number(body) < size, "a line outside its method");
                lines.add(number(body));
            }
        }
        return type;
    }

    private static void frame(ByteBuffer body, TreeMap<Long, Long> live) {
        assertTrue(live.containsKey(body.getLong()), "a frame of nothing");
        assertEquals(0, number(body) % 8, "a frame's size");
        for (int offsets = 5; offsets > 0; offsets--) {
            number(body);
        }
        int tail = number(body);
        body.position(body.position() + tail);
    }

    public static String text(ByteBuffer body) {
        return Jitdump.string(body);
    }

    public static int number(ByteBuffer body) {
        byte next = body.get();
        return next >= 0 ? next : next & 0x7f | number(body) << 7;
    }
}
