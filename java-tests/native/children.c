/* The native half of probe.Parent. Java's own ProcessBuilder closes every descriptor, so it would prove nothing. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <jni.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* posix_spawn runs no fork handlers: only close-on-exec keeps a descriptor from this child. */
JNIEXPORT jboolean JNICALL Java_probe_Parent_spawn(JNIEnv *jni, jclass type) {
    pid_t child;
    return posix_spawnp(&child, "sleep", NULL, NULL, (char *[]){"sleep", "120", NULL}, environ) == 0;
}

/* Returns once the child runs its own code. The child ends with exit(), which flushes what stdio has buffered. */
JNIEXPORT jboolean JNICALL Java_probe_Parent_fork(JNIEnv *jni, jclass type, jboolean stays) {
    int started[2];
    if (pipe2(started, O_CLOEXEC)) return JNI_FALSE;
    pid_t child = fork();
    close(started[1]);
    if (child == 0) {
        if (stays) sleep(120);
        exit(0);
    }
    char none;
    int status = 0;
    int ran = child > 0 && read(started[0], &none, 1) == 0 && (stays || waitpid(child, &status, 0) == child);
    close(started[0]);
    return ran && status == 0;
}
