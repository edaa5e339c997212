package opjvm.dump;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.params.provider.Arguments.arguments;

import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/** Every other test trusts the parser to find faults, so each fault is shown to it once. */
class DumpParserTest {
    // What libopagent wrote for five bytes named La/B;c()V at 0x10000000, with lines 3 and 4 at +0 and +3.
    private static final String TIME = " 3f562e6b00000000 ";
    private static final String HEADER =
            "6a49744f 01000000 30000000 08000000 08000000 00000000" + TIME + "656c6636342d7838362d3634 00000000";
    private static final String LOAD = "00000000 38000000" + TIME
            + "0000001000000000 0000001000000000 05000000 00000000 4c612f423b63282956 00 5590905dc3 00";
    private static final String OPEN_LINES = "03000000 50000000" + TIME + "0000001000000000 02000000 00000000"
            + " 0000001000000000 03000000 612f422e6a617661 00"
            + " 0300001000000000 04000000 612f422e6a617661 00 000000000000";
    private static final String UNLOAD = "01000000 18000000" + TIME + "0000001000000000";
    private static final String CLOSE = "02000000 10000000" + TIME;

    private static final String LINES = OPEN_LINES.replace("0300001000000000", "0500001000000000");

    private static Dump parse(String hex) {
        return Dump.parse(HexFormat.of().parseHex(hex.replace(" ", "")));
    }

    @Test
    void readsASoundDump() {
        Dump dump = parse(HEADER + LOAD + LINES + UNLOAD + LOAD + CLOSE);
        assertEquals("2 loads, 1 unloads, 1 closes, faults []", dump.toString());
        assertEquals(List.of(0x10000000L), List.copyOf(dump.live().keySet()));
        Region region = dump.named("La/B;c()V").get(0);
        assertArrayEquals(HexFormat.of().parseHex("5590905dc3"), region.code());
        assertEquals(Optional.of("a/B.java:3"), region.lineAt(0x10000004).map(Line::place));
        assertEquals(Optional.empty(), region.lineAt(0x10000005));
    }

    static Stream<Arguments> damage() {
        String loaded = HEADER + LOAD;
        String noCode = "00000000 30000000" + TIME + "%s 0000000000000000 %s 00000000 6100000000000000";
        return Stream.of(
                arguments(Fault.BAD_HEADER, 0, ""),
                arguments(Fault.BAD_HEADER, 0, HEADER.replace("6a49744f", "6a49744e")),
                arguments(Fault.BAD_HEADER, 0, HEADER.replace("01000000", "02000000")),
                arguments(Fault.TORN_RECORD, 48, HEADER + LOAD.substring(0, LOAD.length() - 2)),
                arguments(Fault.TORN_RECORD, 104, loaded + "0200"),
                arguments(Fault.TORN_RECORD, 104, loaded + "00".repeat(32)),
                arguments(Fault.UNKNOWN_RECORD, 48, HEADER + "09000000 10000000" + TIME),
                arguments(Fault.MALFORMED_RECORD, 48, HEADER + LOAD.replace("05000000", "09000000")),
                arguments(Fault.MALFORMED_RECORD, 48, HEADER + LOAD.replace("38000000", "40000000") + "00".repeat(8)),
                arguments(Fault.MALFORMED_RECORD, 104, loaded + LINES.replace("02000000", "03000000")),
                arguments(Fault.RECORD_AFTER_CLOSE, 64, HEADER + CLOSE + CLOSE),
                arguments(Fault.NOT_UTF8, 48, HEADER + LOAD.replace("4c612f", "4cc080")),
                arguments(Fault.EMPTY_REGION, 48, HEADER + noCode.formatted("0000001000000000", "00000000")),
                arguments(Fault.OVERLAP, 104, loaded + LOAD),
                arguments(Fault.OVERLAP, 104, loaded + noCode.formatted("0400001000000000", "01000000")),
                arguments(Fault.OVERLAP, 104, loaded + noCode.formatted("ffffff0f00000000", "02000000")),
                arguments(Fault.UNLOAD_OF_NOTHING, 128, loaded + UNLOAD + UNLOAD),
                arguments(Fault.LINES_FOR_NOTHING, 128, loaded + UNLOAD + LINES),
                arguments(Fault.SECOND_LINE_TABLE, 184, loaded + LINES + LINES),
                arguments(Fault.LINES_OUT_OF_ORDER, 104,
                        loaded + OPEN_LINES.replace("0000001000000000 03", "0400001000000000 03")),
                arguments(Fault.LINE_OUTSIDE_REGION, 104, loaded + LINES.replace("0500001", "0600001")),
                arguments(Fault.LINES_NOT_CLOSED, 104, loaded + OPEN_LINES));
    }

    @ParameterizedTest(name = "{0} at {1}")
    @MethodSource("damage")
    void finds(Fault fault, int offset, String hex) {
        Dump dump = parse(hex);
        assertTrue(dump.faults().contains(new Fault.At(fault, offset)), dump::toString);
    }
}
