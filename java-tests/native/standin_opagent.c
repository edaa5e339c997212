/*
 * A stand-in for OProfile's libopagent, so that the agent's path through that library is tested everywhere.
 *
 * It writes the same bytes and has the same faults, each marked FAULT. Do not mend them: covering them is the
 * agent's job, and the tests check that it does.
 *
 * -DWITHOUT_UNLOAD leaves out op_unload_native_code.
 * -DTEAR_WITH=ERRNO leaves the code out of demo.Gen000005's load, sets errno to that, and reports success.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#if defined(__x86_64__)
enum { BFD_ARCH = 8, BFD_MACH = 8 };
static const char bfd_target[] = "elf64-x86-64";
#elif defined(__aarch64__)
enum { BFD_ARCH = 78, BFD_MACH = 0 };
static const char bfd_target[] = "elf64-littleaarch64";
#else
#error "the BFD target of this architecture is not known"
#endif

enum record { LOAD, UNLOAD, CLOSE, LINES };

struct debug_line_info {
    unsigned long vma;
    unsigned lineno;
    const char *filename;
};

/* FAULT: the handle is freed by op_close_agent, and nothing guards a later use. */
struct agent {
    FILE *dump;
};

/* FAULT: a record goes through stdio in pieces, so a full disk tears it. */
static void put(FILE *dump, const void *bytes, size_t size) { fwrite(bytes, 1, size, dump); }
static void put32(FILE *dump, uint32_t value) { put(dump, &value, sizeof value); }
static void put64(FILE *dump, uint64_t value) { put(dump, &value, sizeof value); }
static void put_string(FILE *dump, const char *text) { put(dump, text, strlen(text) + 1); }
static size_t padded(size_t size) { return (size + 7) & ~(size_t)7; }

/* FAULT: waits only 1 ms, then drops the record and says so on standard output. flock does not separate threads. */
static int lock(FILE *dump) {
    for (int waited_us = 0; flock(fileno(dump), LOCK_EX | LOCK_NB) != 0; waited_us += 100) {
        if (waited_us >= 1000) {
            printf("stand-in libopagent: the dump is locked, dropping a record\n");
            fflush(stdout);
            return -1;
        }
        usleep(100);
    }
    return 0;
}

static int begin(FILE *dump, enum record id, size_t size) {
    if (lock(dump) != 0) return -1;
    put32(dump, id);
    put32(dump, padded(size));
    put64(dump, time(NULL));
    return 0;
}

static int end(FILE *dump, size_t size) {
    static const char zeros[8];
    put(dump, zeros, padded(size) - size);
    /* FAULT: only a write that overflows stdio's buffer is noticed to fail; the flush is not checked. */
    int failed = ferror(dump);
    fflush(dump);
    clearerr(dump);
    /* FAULT: this also releases a lock that the caller took on the same descriptor. */
    flock(fileno(dump), LOCK_UN);
    return failed ? -1 : 0;
}

/* FAULT: made under the umask and not sticky, which shuts out every other user. */
static int make_folder(const char *path) { return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : -1; }

void *op_open_agent(void) {
    if (make_folder("/tmp/.oprofile") != 0 || make_folder("/tmp/.oprofile/jitdump") != 0) return NULL;
    char path[64];
    snprintf(path, sizeof path, "/tmp/.oprofile/jitdump/%d.dump", (int)getpid());
    /* FAULT: follows a link, truncates what it finds, and is inherited across exec. */
    int fd = creat(path, 0600);
    if (fd < 0) return NULL;
    FILE *dump = fdopen(fd, "w");
    if (!dump) {
        close(fd);
        return NULL;
    }
    struct agent *agent = malloc(sizeof *agent);
    if (!agent || lock(dump) != 0) {
        free(agent);
        fclose(dump);
        return NULL;
    }
    size_t size = 32 + sizeof bfd_target;
    put32(dump, 0x4F74496A);
    put32(dump, 1);
    put32(dump, padded(size));
    put32(dump, BFD_ARCH);
    put32(dump, BFD_MACH);
    put32(dump, 0);
    put64(dump, time(NULL));
    put_string(dump, bfd_target);
    end(dump, size);
    agent->dump = dump;
    return agent;
}

int op_close_agent(void *handle) {
    FILE *dump = ((struct agent *)handle)->dump;
    if (begin(dump, CLOSE, 16) != 0) return -1;
    int result = end(dump, 16);
    fclose(dump);
    free(handle);
    return result;
}

int op_write_native_code(void *handle, const char *name, uint64_t vma, const void *code, unsigned code_size) {
    FILE *dump = ((struct agent *)handle)->dump;
    size_t size = 40 + strlen(name) + 1 + (code ? code_size : 0);
    if (begin(dump, LOAD, size) != 0) return -1;
    put64(dump, vma);
    put64(dump, (uintptr_t)code);
    put32(dump, code_size);
    put32(dump, 0);
    put_string(dump, name);
#ifdef TEAR_WITH
    if (strstr(name, "Gen000005;applyAsLong")) {
        code = NULL;
        errno = TEAR_WITH;
    }
#endif
    if (code) put(dump, code, code_size);
    if (end(dump, size) == 0) return 0;
    /* FAULT: says so on standard output. */
    printf("stand-in libopagent: cannot write a record\n");
    return -1;
}

int op_write_debug_line_info(void *handle, const void *code, size_t count, const struct debug_line_info *lines) {
    FILE *dump = ((struct agent *)handle)->dump;
    if (count == 0) return 0;
    size_t size = 32;
    for (size_t i = 0; i < count; i++) size += 12 + strlen(lines[i].filename) + 1;
    if (begin(dump, LINES, size) != 0) return -1;
    put64(dump, (uintptr_t)code);
    put32(dump, count);
    put32(dump, 0);
    for (size_t i = 0; i < count; i++) {
        put64(dump, lines[i].vma);
        put32(dump, lines[i].lineno);
        put_string(dump, lines[i].filename);
    }
    return end(dump, size);
}

#ifndef WITHOUT_UNLOAD
int op_unload_native_code(void *handle, uint64_t vma) {
    FILE *dump = ((struct agent *)handle)->dump;
    if (begin(dump, UNLOAD, 24) != 0) return -1;
    put64(dump, vma);
    return end(dump, 24);
}
#endif

int op_major_version(void) { return 1; }
int op_minor_version(void) { return 0; }
