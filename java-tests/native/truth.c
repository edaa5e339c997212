/* The native half of the programs in truth/. Build it with -fno-stack-clash-protection, which would touch each page of a frame. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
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

/* The forms are in the order of Blocks.java's methods. */
long Java_truth_Blocks_take(void *env, void *type, int form, long size) {
    void *block = NULL;
    switch (form) {
    case 0: return (long)malloc(size);
    case 1: return (long)calloc(size / 8, 8);
    case 2: return (long)realloc(malloc(1), size);
    case 3: return posix_memalign(&block, 64, size) == 0 ? (long)block : 0;
    case 4: return (long)aligned_alloc(64, size);
    default: return (long)memalign(4096, size);
    }
}

void Java_truth_Blocks_give(void *env, void *type, long block) { free((void *)block); }

/* The environment names the library, and says whether to bind it deeply. */
void Java_truth_Leaks_callPlugin(void *env, void *type, int leaks, long size) {
    void *plugin = dlopen(getenv("PLUGIN"), RTLD_LAZY | (getenv("DEEP") ? RTLD_DEEPBIND : 0));
    ((void (*)(long))dlsym(plugin, leaks ? "plugin_leaks" : "plugin_frees"))(size);
    dlclose(plugin);
}

/* Whether this library's own calls go to the agent. */
int Java_truth_Leaks_isHooked(void *env, void *type) {
    Dl_info owner;
    return dladdr(valloc, &owner) && strstr(owner.dli_fname, "oprofile_jvmti") != NULL;
}
