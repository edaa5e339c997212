/* A library that truth.c loads, calls at once, and unloads. */
#include <stdlib.h>

static void *volatile last;

void plugin_leaks(long size) { last = malloc(size); }

void plugin_frees(long size) {
    /* Several threads call this at once. */
    void *volatile block = malloc(size);
    free(block);
}
