# shellcheck shell=bash disable=SC2034 # The scripts that source it use the lists.
readonly aarch64_build_needs=(aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu
    /usr/aarch64-linux-gnu/include/stdio.h:libc6-dev-arm64-cross)
readonly aarch64_machine_needs=(qemu-system-aarch64:qemu-system-arm cpio:cpio xz:xz-utils)

# Installs what a Debian machine lacks. Each argument is NEED:PACKAGE, where NEED is a command or a file's full path.
install_missing() {
    local need packages=() sudo=()
    for need; do
        [[ $need == /* && -e ${need%:*} ]] || command -v "${need%:*}" >/dev/null || packages+=("${need#*:}")
    done
    ((${#packages[@]})) || return 0
    if ! command -v apt-get >/dev/null; then
        echo "$0 needs what Debian calls ${packages[*]}, and has no apt-get to install it with" >&2
        return 1
    fi
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" apt-get update >&2
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        -o DPkg::Lock::Timeout=180 "${packages[@]}" >&2
}
