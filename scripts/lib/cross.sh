# shellcheck shell=bash
# Cargo for AArch64, with the settings of the packages. CARGO_TARGET_DIR lets it run beside a build for this processor.
readonly triple=aarch64-unknown-linux-gnu
# The headers and libraries of Debian's cross compiler.
readonly cross_system=/usr/aarch64-linux-gnu
cross_target=$(realpath --canonicalize-missing "${CARGO_TARGET_DIR:-target}")
readonly cross_target

# Takes Cargo's command and its arguments.
cross_cargo() {
    local sysroot
    sysroot=$(scripts/sysroot aarch64) || return
    OPJVM_SYSROOT=$sysroot OPJVM_EMBED_LIBRARY=no \
        CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=${CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER:-aarch64-linux-gnu-gcc} \
        cargo "$1" --locked --target "$triple" --target-dir "$cross_target" "${@:2}"
}

has_cross_compiler() { command -v aarch64-linux-gnu-gcc >/dev/null && [[ -e $cross_system/include/stdio.h ]]; }
has_cross_rust() { [[ -d $(rustc --print target-libdir --target "$triple") ]]; }

install_cross_rust() {
    # rustup's folder is on PATH only from the next login.
    command -v cargo >/dev/null || PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    if ! command -v cargo >/dev/null || ! { has_cross_rust || rustup target add "$triple"; }; then
        echo "$0 needs Rust for $triple: install rustup from https://rustup.rs" >&2
        return 1
    fi
}
