/*
 * A plugin of jni.Plugins. It spends its time in the function -DNAME=..., which only -DEXPORTED exports.
 * With -DCALLS_STRLEN that calls the C library over and over.
 */

#include <string.h>

#ifdef CALLS_STRLEN
static const char *volatile text = "";
#define WORK(x) ((x) + slow_entry()(text))

/*
 * The linkage table's entry for strlen. Some processors are interrupted only after a slow instruction, so never in an
 * entry. So here the call has to wait for its target, and the entry then for its own code.
 */
static inline __attribute__((always_inline)) size_t (*slow_entry(void))(const char *) {
#ifdef __x86_64__
    static size_t (*entry)(const char *) __attribute__((aligned(64)));
    __asm__ volatile("lea strlen@PLT(%%rip), %%rax; mov %%rax, %0; clflush %0; clflush (%%rax); mfence" : "=m"(entry) : : "rax");
    return entry;
#else
    return strlen;
#endif
}
#else
#define WORK(x) ((x) * 31 + ((x) >> 7))
#endif

#ifndef EXPORTED
static
#endif
__attribute__((noinline)) long NAME(long x) {
    for (int i = 0; i < 5000; i++) x = WORK(x) + i;
    return x;
}

long plugin_run(long x) { return NAME(x) + 1; }
