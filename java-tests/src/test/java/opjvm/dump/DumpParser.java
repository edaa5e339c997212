package opjvm.dump;

import java.nio.BufferUnderflowException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.CharacterCodingException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Reads a dump strictly. It shares nothing with the agent's decoder, so that one mistake cannot hide in both. */
final class DumpParser {
    private static final int MAGIC = 0x4F74496A;
    private static final int HEADER_FIELDS = 32;
    private static final int RECORD_PREFIX = 16;

    private final ByteBuffer file;
    private final List<Region> loads = new ArrayList<>();
    private final List<Region> unloads = new ArrayList<>();
    private final List<Fault.At> faults = new ArrayList<>();
    /** From a live region's address to its index in {@link #loads}. */
    private final TreeMap<Long, Integer> live = new TreeMap<>();
    private int closes;
    private int offset;

    DumpParser(byte[] bytes) {
        file = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder());
    }

    Dump parse() {
        if (check(header(), Fault.BAD_HEADER)) {
            while (offset < file.limit() && check(fits(offset + 4, RECORD_PREFIX), Fault.TORN_RECORD)) {
                int size = file.getInt(offset + 4);
                record(file.getInt(offset), slice(offset + RECORD_PREFIX, offset + size));
                offset += size;
            }
        }
        TreeMap<Long, Region> left = new TreeMap<>();
        live.forEach((address, index) -> left.put(address, loads.get(index)));
        return new Dump(loads, unloads, left, closes, faults);
    }

    private boolean header() {
        if (!fits(8, HEADER_FIELDS + 8) || file.getInt(0) != MAGIC || file.getInt(4) != 1) {
            return false;
        }
        int size = file.getInt(8);
        ByteBuffer target = slice(HEADER_FIELDS, size);
        try {
            if (file.getInt(12) == 0 || string(target).isEmpty() || !onlyPaddingLeft(target)) {
                return false;
            }
        } catch (BufferUnderflowException unterminated) {
            return false;
        }
        offset = size;
        return true;
    }

    /** Whether the size field at {@code field} describes a whole part that begins at {@link #offset}. */
    private boolean fits(int field, int least) {
        if (file.limit() - offset < least) {
            return false;
        }
        int size = file.getInt(field);
        return size >= least && size % 8 == 0 && size <= file.limit() - offset;
    }

    private void record(int id, ByteBuffer body) {
        check(closes == 0, Fault.RECORD_AFTER_CLOSE);
        if (!check(id >= 0 && id <= 3, Fault.UNKNOWN_RECORD)) {
            return;
        }
        try {
            switch (id) {
                case 0 -> load(body);
                case 1 -> unload(body.getLong());
                case 2 -> closes++;
                default -> lines(body);
            }
            check(onlyPaddingLeft(body), Fault.MALFORMED_RECORD);
        } catch (BufferUnderflowException tooShort) {
            check(false, Fault.MALFORMED_RECORD);
        }
    }

    private void load(ByteBuffer body) {
        long start = body.getLong();
        boolean hasCode = body.getLong() != 0;
        long size = Integer.toUnsignedLong(body.getInt());
        // Padding, in which libopagent leaves whatever was on its stack.
        body.getInt();
        String name = string(body);
        if (hasCode && size > body.remaining()) {
            throw new BufferUnderflowException();
        }
        byte[] code = new byte[hasCode ? (int) size : 0];
        body.get(code);
        if (!check(size > 0, Fault.EMPTY_REGION)) {
            return;
        }
        Map.Entry<Long, Integer> below = live.lowerEntry(start + size);
        check(below == null || loads.get(below.getValue()).end() <= start, Fault.OVERLAP);
        live.put(start, loads.size());
        loads.add(new Region(name, start, size, code, List.of()));
    }

    private void unload(long start) {
        Integer index = live.remove(start);
        if (check(index != null, Fault.UNLOAD_OF_NOTHING)) {
            unloads.add(loads.get(index));
        }
    }

    private void lines(ByteBuffer body) {
        Integer index = live.get(body.getLong());
        long count = Integer.toUnsignedLong(body.getInt());
        // Padding, in which libopagent leaves whatever was on its stack.
        body.getInt();
        List<Line> table = new ArrayList<>();
        while (table.size() < count) {
            long address = body.getLong();
            int number = body.getInt();
            table.add(new Line(address, string(body), number));
        }
        if (!check(index != null, Fault.LINES_FOR_NOTHING)) {
            return;
        }
        Region region = loads.get(index);
        List<Long> addresses = table.stream().map(Line::address).toList();
        check(region.lines().isEmpty(), Fault.SECOND_LINE_TABLE);
        check(addresses.equals(addresses.stream().sorted().toList()), Fault.LINES_OUT_OF_ORDER);
        check(addresses.stream().allMatch(at -> region.contains(at) || at == region.end()), Fault.LINE_OUTSIDE_REGION);
        check(count >= 2 && addresses.get(addresses.size() - 1) == region.end(), Fault.LINES_NOT_CLOSED);
        loads.set(index, region.withLines(table));
    }

    private String string(ByteBuffer body) {
        int from = body.position();
        int length = 0;
        while (body.get() != 0) {
            length++;
        }
        try {
            return StandardCharsets.UTF_8.newDecoder().decode(body.slice(from, length)).toString();
        } catch (CharacterCodingException invalid) {
            check(false, Fault.NOT_UTF8);
            return StandardCharsets.UTF_8.decode(body.slice(from, length)).toString();
        }
    }

    private static boolean onlyPaddingLeft(ByteBuffer body) {
        return body.remaining() < 8 && body.equals(ByteBuffer.allocate(body.remaining()));
    }

    private ByteBuffer slice(int from, int to) {
        return file.slice(from, to - from).order(ByteOrder.nativeOrder());
    }

    private boolean check(boolean sound, Fault otherwise) {
        if (!sound) {
            faults.add(new Fault.At(otherwise, offset));
        }
        return sound;
    }
}
