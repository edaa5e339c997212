package opjvm.harness;

import static org.junit.jupiter.api.Assumptions.abort;

import org.junit.jupiter.api.extension.ConditionEvaluationResult;

/**
 * Leaves out a test that has no meaning for this JDK, collector or processor, or that another pass of scripts/test has.
 * What the machine lacks is no such reason: that is an assumption, which {@link Skips} holds against a list.
 */
public final class Applies {
    /** Begins the reason, which is all that JUnit passes on of a disabled test. */
    static final String NOT = "does not apply: ";

    private Applies() {}

    public static void onlyIf(boolean applies, String whyNot) {
        if (!applies) {
            abort(NOT + whyNot);
        }
    }

    /**
     * For a test whose variants differ in something that does not depend on the JDK. Every pass has the representative
     * ones, and only the pass of {@link OnOneJdk} has the others.
     */
    public static void everywhereIf(boolean isRepresentative) {
        onlyIf(isRepresentative || OnOneJdk.Condition.isMet(), "another variant stands for it on this JDK (-Dtest.once=true)");
    }

    static ConditionEvaluationResult condition(boolean applies, String whyNot) {
        return applies ? ConditionEvaluationResult.enabled("applies") : ConditionEvaluationResult.disabled(NOT + whyNot);
    }
}
