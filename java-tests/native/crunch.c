/* The native half of jni.Crunch and jni.Unpack. -Dcrunch_inner=NAME gives the same code under another name. */

__attribute__((noinline)) long crunch_inner(long x) {
    for (int i = 0; i < 5000; i++) x = x * 31 + (x >> 7) + i;
    return x;
}

long Java_jni_Crunch_crunch(void *env, void *type, long x) { return crunch_inner(x) + 1; }

long Java_jni_Unpack_crunch(void *env, void *type, long x) { return crunch_inner(x) + 2; }
