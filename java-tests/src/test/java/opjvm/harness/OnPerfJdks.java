package opjvm.harness;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Marks tests that take a real profile, which is slow. {@code -Dtest.perf=false} leaves them out, and scripts/test
 * gives that to every run but those with G1 on the JDKs in TEST_PERF_JDKS: by default, 17 and the newest.
 */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@ExtendWith(OnPerfJdks.Condition.class)
public @interface OnPerfJdks {
    final class Condition implements ExecutionCondition {
        public static boolean isMet() {
            return Boolean.parseBoolean(System.getProperty("test.perf", "true"));
        }

        @Override
        public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext test) {
            return Applies.condition(isMet(), "perf's tests run on some JDKs only (-Dtest.perf=true)");
        }
    }
}
