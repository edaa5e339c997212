package opjvm.harness;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import com.google.gson.JsonParser;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** The real samply, as a reader of perf's profiles. */
public final class Samply {
    private Samply() {}

    /** The innermost function of each sample. Skips the test without samply. */
    public static List<String> importedSamples(Perf perf) {
        Programs.require("samply");
        Path profile = perf.folder().resolve("samply.json");
        Command.of("samply", "import", "--save-only", "-o", profile, perf.raw())
                .env(Map.of("HOME", perf.folder().toString())).run().succeeded();
        List<String> functions = new ArrayList<>();
        for (JsonElement each : JsonParser.parseString(Io.text(profile)).getAsJsonObject().getAsJsonArray("threads")) {
            JsonObject thread = each.getAsJsonObject();
            for (JsonElement stack : thread.getAsJsonObject("samples").getAsJsonArray("stack")) {
                if (!stack.isJsonNull()) {
                    int frame = cell(thread, "stackTable", "frame", stack.getAsInt());
                    int name = cell(thread, "funcTable", "name", cell(thread, "frameTable", "func", frame));
                    functions.add(thread.getAsJsonArray("stringArray").get(name).getAsString());
                }
            }
        }
        return functions;
    }

    private static int cell(JsonObject thread, String table, String column, int row) {
        return thread.getAsJsonObject(table).getAsJsonArray(column).get(row).getAsInt();
    }
}
