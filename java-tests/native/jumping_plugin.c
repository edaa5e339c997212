/* A plugin of jni.Plugins whose hot function never returns: it leaves by longjmp. */

#include <setjmp.h>

static jmp_buf back;
static volatile long result;

__attribute__((noinline, noreturn)) static void NAME(long x) {
    for (int i = 0; i < 50000; i++) x = x * 31 + (x >> 7) + i;
    result = x;
    longjmp(back, 1);
}

long plugin_run(long x) {
    if (!setjmp(back)) NAME(x);
    return result;
}
