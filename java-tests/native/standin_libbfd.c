/*
 * A stand-in for libbfd's list of processors, as another release of binutils would number it.
 *
 * -DARCH=N is this processor's number; without it there is no list. Built as a program, it stands for opjitconv.
 */
#include <stdlib.h>

#ifdef ARCH
struct bfd_arch_info {
    int bits_per_word, bits_per_address, bits_per_byte, arch;
    unsigned long mach;
    const char *arch_name, *printable_name;
};

const struct bfd_arch_info processors[] = {
    {64, 64, 8, ARCH + 1, 64, "riscv", "riscv:rv64"},
#if defined(__x86_64__)
    {64, 64, 8, ARCH + 2, 9, "i386", "i386:x86-64:intel"},
    {64, 64, 8, ARCH, 8, "i386", "i386:x86-64"},
#elif defined(__aarch64__)
    {64, 64, 8, ARCH + 2, 1, "aarch64", "aarch64:armv8-r"},
    {64, 64, 8, ARCH, 0, "aarch64", "aarch64"},
#else
#error "the BFD name of this architecture is not known"
#endif
};
#endif

int main(void) { return EXIT_FAILURE; }
