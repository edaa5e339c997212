package opjvm.vtune;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/** All that a collector was told, checked call by call against the rules in jitprofiling.h. */
public final class Recording {
    public final List<Code> loads = new ArrayList<>();
    public final List<Code> inlines = new ArrayList<>();
    /** The code that each unload retired. */
    public final List<Code> unloads = new ArrayList<>();
    /** What is left at the shutdown, by address. */
    public final NavigableMap<Long, Code> live = new TreeMap<>();

    private final Map<Long, Code> byId = new HashMap<>();

    Recording(List<String> calls) {
        assertFalse(calls.isEmpty(), "the collector was never called");
        assertEquals("initialize", calls.get(0), "the first call");
        assertEquals("shutdown", calls.get(calls.size() - 1), "the last call");
        for (String call : calls.subList(1, calls.size() - 1)) {
            String[] fields = call.split("\t", -1);
            switch (fields[0]) {
                case "load" -> load(Code.parse(fields));
                case "inline" -> inline(Code.parse(fields));
                case "unload" -> unload(Code.parse(fields));
                default -> throw new AssertionError("between the first call and the last: " + call);
            }
        }
    }

    /** Every load of this name, oldest first. */
    public List<Code> named(String name) {
        return loads.stream().filter(code -> code.name().equals(name)).toList();
    }

    public Code last(String name) {
        List<Code> found = named(name);
        assertFalse(found.isEmpty(), () -> "none of " + loads.size() + " loads is named " + name);
        return found.get(found.size() - 1);
    }

    private void load(Code code) {
        register(code);
        Map.Entry<Long, Code> below = live.lowerEntry(code.end());
        require(below == null || below.getValue().end() <= code.start(), "overlaps live code", code);
        live.put(code.start(), code);
        loads.add(code);
    }

    private void inline(Code code) {
        Code parent = byId.get(code.parent());
        require(parent != null, "has no parent", code);
        register(code);
        require(parent.start() <= code.start() && code.end() <= parent.end(), "lies outside its parent", code);
        for (Code sibling : parent.inlines()) {
            require(sibling.end() <= code.start() || code.end() <= sibling.start(), "overlaps a sibling", code);
        }
        parent.inlines().add(code);
        inlines.add(code);
    }

    private void unload(Code event) {
        Code code = live.remove(event.start());
        require(code != null && code.id() == event.id() && code.size() == event.size(), "is not live", event);
        unloads.add(code);
    }

    private void register(Code code) {
        require(code.id() >= 1000 && byId.put(code.id(), code) == null, "has a low or repeated id", code);
        require(code.start() != 0 && code.size() > 0 && !code.name().equals(Code.NULL), "lacks a field", code);
        long previous = 0;
        for (Code.LineEnd entry : code.lines()) {
            require(entry.offset() > previous, "has offsets that do not rise", code);
            previous = entry.offset();
        }
        if (!code.lines().isEmpty()) {
            require(previous == code.size(), "has lines that do not end with its code", code);
            require(!code.source().equals(Code.NULL), "has lines without a file", code);
        }
    }

    private static void require(boolean rule, String otherwise, Code code) {
        assertTrue(rule, () -> code + " " + otherwise);
    }
}
