/* A library that truth.c loads, calls at once, and unloads. */
#include <stdlib.h>

static void *volatile last;

void plugin_leaks(long size) { last = malloc(size); }

void plugin_frees(long size) {
    last = malloc(size);
    free(last);
}
