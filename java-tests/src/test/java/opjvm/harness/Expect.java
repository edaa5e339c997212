package opjvm.harness;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.Collection;
import java.util.List;

/** Assertions whose failure shows what was there instead. */
public final class Expect {
    private Expect() {}

    public static void contains(String text, String... parts) {
        for (String part : parts) {
            assertTrue(text.contains(part), () -> "no \"" + part + "\" in:\n" + text);
        }
    }

    public static <T> T only(Collection<T> items) {
        assertEquals(1, items.size(), items::toString);
        return items.iterator().next();
    }

    public static void none(Collection<?> items, String what) {
        assertEquals(List.of(), items.stream().limit(10).toList(), items.size() + " " + what);
    }

    public static void atLeast(long least, long actual, String what) {
        assertTrue(actual >= least, () -> what + ": " + actual + ", expected at least " + least);
    }
}
