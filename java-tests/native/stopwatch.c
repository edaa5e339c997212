/* Runs a command, and prints on standard error:  stopwatch: pid=N wall=MICROSECONDS cpu=MICROSECONDS */
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000L + time.tv_nsec / 1000;
}

static long micros(struct timeval time) { return time.tv_sec * 1000000L + time.tv_usec; }

int main(int count, char **words, char **environment) {
    pid_t child;
    int status;
    struct rusage used;
    long start = now();
    if (count < 2 || posix_spawnp(&child, words[1], NULL, NULL, words + 1, environment) != 0) return 127;
    if (wait4(child, &status, 0, &used) < 0) return 127;
    fprintf(stderr, "stopwatch: pid=%d wall=%ld cpu=%ld\n", (int)child, now() - start,
            micros(used.ru_utime) + micros(used.ru_stime));
    return status != 0;
}
