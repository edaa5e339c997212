package opjvm.harness;

import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.jupiter.api.extension.TestWatcher;

/** Names each skipped test and the reason, where Maven would only count it. Registered in META-INF/services. */
public final class SkipPrinter implements TestWatcher {
    @Override
    public void testAborted(ExtensionContext test, Throwable cause) {
        String method = test.getRequiredTestMethod().getName();
        String variant = test.getDisplayName().startsWith(method) ? "" : " [" + test.getDisplayName() + "]";
        System.out.println("SKIPPED " + test.getRequiredTestClass().getSimpleName() + "." + method + variant + ": "
                + cause.getMessage().replace("Assumption failed: ", ""));
    }
}
