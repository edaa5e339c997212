package opjvm.bench;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** Runs contestants in turn, each round starting one further on: a fixed order skews the figures by a tenth. */
final class Rounds<T> {
    private final Map<List<Object>, Series> series = new HashMap<>();

    Rounds(int rounds, List<T> contestants, Function<T, Map<String, Double>> run) {
        List<T> order = new ArrayList<>(contestants);
        for (int round = 0; round < rounds; round++) {
            for (T contestant : order) {
                run.apply(contestant).forEach((figure, value) ->
                        series.computeIfAbsent(List.of(contestant, figure), key -> new Series()).values().add(value));
            }
            Collections.rotate(order, 1);
        }
    }

    /** Null if the contestant did not take part. */
    Series of(T contestant, String figure) {
        return series.get(List.of(contestant, figure));
    }
}
