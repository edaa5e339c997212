package opjvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertIterableEquals;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.io.IOException;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import opjvm.dump.Dump;
import opjvm.dump.Region;
import opjvm.harness.Command;
import opjvm.harness.Expect;
import opjvm.harness.Io;
import opjvm.harness.Jvm;
import opjvm.harness.Layout;
import opjvm.harness.OnG1;
import opjvm.harness.Result;
import opjvm.harness.Run;
import opjvm.harness.Scratch;
import opjvm.harness.Workloads;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;

/** {@code opjvm inspect} on real dumps, compared with the tests' own parser. */
@OnG1
class InspectIT {
    private static Run run;

    @BeforeAll
    static void makeADump() {
        run = Workloads.churn(250).run();
    }

    @Test
    void theSummaryCountsWhatTheDumpHolds() {
        Dump dump = run.dump();
        Expect.contains(inspect(run.dumpFile()).replaceAll(" +", " "),
                "methods: " + dump.methods().size() + "\n",
                "stubs: " + dump.stubs().size() + "\n",
                "live: " + dump.live().size() + "\n",
                "unloads: " + dump.unloads().size() + "\n",
                "with lines: " + dump.loads().stream().filter(region -> !region.lines().isEmpty()).count() + "\n",
                "closed: yes\n");
    }

    @Test
    void jsonListsEverySymbol() {
        List<String> listed = new ArrayList<>();
        String json = inspect("--json", "--symbols", run.dumpFile());
        for (JsonElement each : JsonParser.parseString(json).getAsJsonObject().getAsJsonArray("symbols")) {
            JsonObject symbol = each.getAsJsonObject();
            listed.add(symbol.get("address").getAsString() + "+" + symbol.get("size") + " "
                    + symbol.get("name").getAsString());
        }
        assertIterableEquals(
                run.dump().loads().stream().map(Region::toString).sorted().toList(), listed.stream().sorted().toList());
    }

    @Test
    void aFilterSelectsOneMethodWithItsLines() {
        Region method = Expect.only(run.dump().named("Ldemo/Gen000250;applyAsLong(J)J"));
        List<String> expected = new ArrayList<>();
        expected.add(String.format("%#x %d live %s", method.start(), method.size(), method.name()));
        // The method has one line, so merging leaves one range.
        expected.add(String.format(" %#x..%#x demo/Gen000250.java:9", method.start(), method.end()));
        String listing = inspect("--lines", "--filter", "Gen000250;apply", run.dumpFile());
        assertEquals(expected, listing.replaceAll(" +", " ").lines().toList());
    }

    @Test
    void aPidFindsTheDumpOfARunningJvm() {
        try (Jvm jvm = Workloads.puppet().start()) {
            jvm.tell("work");
            jvm.awaitLoad(Workloads.PUPPET_WORK);
            Expect.contains(inspect("--symbols", jvm.pid()), Workloads.PUPPET_WORK, "Interpreter");
            assertEquals(1, jvm.finish().dump().closes());
        }
    }

    @Test
    void aTornDumpFailsWithTheOffsetOfTheFault() throws IOException {
        byte[] whole = Io.bytes(run.dumpFile());
        byte[] torn = Arrays.copyOf(whole, whole.length / 16 * 8 + 3);
        Result result = Command.opjvm("inspect", Files.write(Scratch.folder("torn").resolve("1.dump"), torn)).run();
        assertEquals(1, result.exit(), result::toString);
        Expect.contains(result.stderr(), "offset " + Expect.only(Dump.parse(torn).faults()).offset());
    }

    private static String inspect(Object... args) {
        return Command.of(Layout.opjvm(), "inspect", List.of(args)).run().succeeded().stdout();
    }
}
