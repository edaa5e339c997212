package opjvm.dump;

import java.util.List;
import java.util.NavigableMap;

/**
 * What an OProfile JIT dump holds.
 *
 * @param loads every region, in the order of the file
 * @param unloads the region that each unload record retired, in the order of the file
 * @param live the regions that are left at the end, by address
 * @param closes how many close records there are
 */
public record Dump(
        List<Region> loads, List<Region> unloads, NavigableMap<Long, Region> live, int closes, List<Fault.At> faults) {

    public static Dump parse(byte[] bytes) {
        return new DumpParser(bytes).parse();
    }

    /** Every compilation of this name, oldest first. */
    public List<Region> named(String name) {
        return loads.stream().filter(region -> region.name().equals(name)).toList();
    }

    /** The newest compilation of this name. Fails the test if there is none. */
    public Region last(String name) {
        List<Region> found = named(name);
        if (found.isEmpty()) {
            throw new AssertionError("none of the dump's " + loads.size() + " regions is named " + name);
        }
        return found.get(found.size() - 1);
    }

    public List<Region> methods() {
        return loads.stream().filter(Region::isMethod).toList();
    }

    public List<Region> stubs() {
        return loads.stream().filter(region -> !region.isMethod()).toList();
    }

    @Override
    public String toString() {
        return loads.size() + " loads, " + unloads.size() + " unloads, " + closes + " closes, faults " + faults;
    }
}
