/*
 * Preload into a JVM: counts the heap blocks and bytes that the agent's own code holds, in the file that HEAP_METER
 * names. The resident size moves by megabytes from run to run, which would hide a small leak for each class.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t), __libc_free(void *);
void *__libc_memalign(size_t, size_t);

static long *held;
static ElfW(Addr) agent_start, agent_end;

static int find_agent(struct dl_phdr_info *object, size_t size, void *unused) {
    if (!strstr(object->dlpi_name, "liboprofile_jvmti")) return 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum; part++) {
        if (part->p_type == PT_LOAD && part->p_flags & PF_X) {
            agent_start = object->dlpi_addr + part->p_vaddr;
            agent_end = agent_start + part->p_memsz;
        }
    }
    return 1;
}

/* The agent is preloaded too, so that its place is known before it allocates anything. */
__attribute__((constructor)) static void start(void) {
    int file = open(getenv("HEAP_METER"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, 2 * sizeof *held)) abort();
    held = mmap(NULL, 2 * sizeof *held, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    dl_iterate_phdr(find_agent, NULL);
}

static void *count(void *caller, long sign, void *block) {
    if (block && (ElfW(Addr))caller >= agent_start && (ElfW(Addr))caller < agent_end) {
        __atomic_add_fetch(&held[0], sign, __ATOMIC_RELAXED);
        __atomic_add_fetch(&held[1], sign * (long)malloc_usable_size(block), __ATOMIC_RELAXED);
    }
    return block;
}

#define COUNT(sign, block) count(__builtin_return_address(0), sign, block)

void *malloc(size_t size) { return COUNT(1, __libc_malloc(size)); }
void *calloc(size_t number, size_t size) { return COUNT(1, __libc_calloc(number, size)); }
void *realloc(void *block, size_t size) { return COUNT(1, __libc_realloc(COUNT(-1, block), size)); }
int posix_memalign(void **block, size_t alignment, size_t size) {
    return (*block = COUNT(1, __libc_memalign(alignment, size))) ? 0 : ENOMEM;
}
void free(void *block) { __libc_free(COUNT(-1, block)); }
