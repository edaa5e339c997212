/* Preloaded, it takes SIGPROF as another profiler would, and at exit prints whether it still has it. */
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t signals;

static void count(int signal) { signals += signal == SIGPROF; }

__attribute__((constructor)) static void take(void) { signal(SIGPROF, count); }

__attribute__((destructor)) static void tell(void) {
    printf("other profiler: %s, %d signals\n", signal(SIGPROF, SIG_IGN) == count ? "kept" : "lost", signals);
}
