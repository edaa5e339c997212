package opjvm.bench;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** One figure from each round. */
record Series(List<Double> values) {
    Series() {
        this(new ArrayList<>());
    }

    /** Round by round, so that a slow spell of the machine cancels out. */
    Series over(Series other) {
        return new Series(IntStream.range(0, values.size()).mapToObj(i -> values.get(i) / other.values.get(i)).toList());
    }

    double median() {
        return quantile(0.5);
    }

    /** Half the width of the median's 95% interval, as the notch of a box plot gives it. */
    double errorOfMedian() {
        return 1.57 * (quantile(0.75) - quantile(0.25)) / Math.sqrt(values.size());
    }

    double quantile(double share) {
        List<Double> sorted = values.stream().sorted().toList();
        double place = share * (sorted.size() - 1);
        double below = sorted.get((int) place);
        return below + (sorted.get((int) Math.ceil(place)) - below) * (place - (int) place);
    }
}
