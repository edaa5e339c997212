/*
 * A plugin of jni.Plugins. It spends its time in the function -DNAME=..., which only -DEXPORTED exports.
 * With -DCALLS_STRLEN that calls the C library over and over.
 */

#include <string.h>

#ifdef CALLS_STRLEN
static const char *volatile text = "";
#define WORK(x) ((x) + strlen(text))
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
