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
public record CodeLog(List<Load> loads, int withBytes, int unloads, boolean closed, int whole) {
    private static final int HEADER = 24;
    private static final int PREFIX = 16;
    private static final int[] OPERANDS_OF_RULE = {0, 2, 0, 0, 2, 2};

    /** Each stack is its places, outermost first, as in {@code demo/A.java:3}. */
    public record Load(String name, int kind, int unwindRows, Set<List<String>> stacks) {}

    private record Method(String symbol, String source) {}

    /** Fails the test if the bytes are unsound, a torn last record aside. */
    public static CodeLog parse(byte[] bytes) {
        ByteBuffer file = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
        assertEquals(List.of(0x4C434A4F, 1), List.of(file.getInt(0), file.getInt(4)));
        List<Method> methods = new ArrayList<>();
        List<Load> loads = new ArrayList<>();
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
                default -> throw new AssertionError("record type " + file.getInt(at) + " at " + at);
            }
            assertEquals(0, body.remaining(), "bytes left in a record");
        }
        return new CodeLog(loads, withBytes, unloads, closed, at);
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

    private static String text(ByteBuffer body) {
        return Jitdump.string(body);
    }

    private static int number(ByteBuffer body) {
        byte next = body.get();
        return next >= 0 ? next : next & 0x7f | number(body) << 7;
    }
}
