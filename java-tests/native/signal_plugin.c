/* A plugin of jni.Plugins that spends its time going into a signal's handler, and out again. */

#include <signal.h>

static void handle(int signal) {}

long plugin_run(long x) {
    sigaction(SIGURG, &(struct sigaction){.sa_handler = handle}, 0);
    for (int i = 0; i < 100; i++) raise(SIGURG);
    return x;
}
