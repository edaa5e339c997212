/* The native half of the programs in truth/. Build it with -fno-stack-clash-protection, which would touch each page of a frame. */
#include <time.h>

static long nanos(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

long Java_truth_Ledger_threadNanos(void *env, void *type) { return nanos(CLOCK_THREAD_CPUTIME_ID); }

long Java_truth_Ledger_processNanos(void *env, void *type) { return nanos(CLOCK_PROCESS_CPUTIME_ID); }

__attribute__((noinline)) static void fill(volatile char *buffer) {
    long x = 1;
    for (int i = 0; i < 100000; i++) x = x * 31 + (x >> 7) + i;
    buffer[0] = (char)x;
}

long Java_truth_Cpu_withLargeFrame(void *env, void *type, long duration) {
    volatile char buffer[100 * 1000];
    long end = nanos(CLOCK_THREAD_CPUTIME_ID) + duration;
    do {
        fill(buffer);
    } while (nanos(CLOCK_THREAD_CPUTIME_ID) < end);
    return buffer[0];
}
