package opjvm.harness;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import java.nio.file.Files;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Marks tests that do not depend on the JDK's version. They run only when the JDK under test is the one that runs
 * Maven, unless {@code -Dtest.once=true} or {@code false} says whether this run is to have them.
 */
@Target({ElementType.TYPE, ElementType.METHOD})
@Retention(RetentionPolicy.RUNTIME)
@ExtendWith(OnOneJdk.Condition.class)
public @interface OnOneJdk {
    final class Condition implements ExecutionCondition {
        public static boolean isMet() {
            return System.getProperty("test.once") == null
                    ? Io.call(() -> Files.isSameFile(Jdk.HOME, Layout.property("java.home")))
                    : Boolean.getBoolean("test.once");
        }

        @Override
        public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext test) {
            return Applies.condition(isMet(), "it does not depend on the JDK, so it runs on one only (-Dtest.once=true)");
        }
    }
}
