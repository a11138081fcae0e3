#!/usr/bin/env bash
# Usage: check-dependencies.sh PKG_CONFIG COMPILER [FLAG]...
# Names every package that the build lacks, before the compiler stumbles over the first.
set -uo pipefail

pkg_config=$1
compile=("${@:2}")
lacking=() packages=()

lacks() {
    lacking+=("$1") packages+=("$2")
}

# has_header HEADER [FLAG]...
has_header() {
    "${compile[@]}" "${@:2}" -E -x c - <<<"#include <$1>" &>/dev/null
}

# needs PACKAGE HEADER [PKG_CONFIG_NAME]
needs() {
    local flags=
    if [[ -n ${3:-} ]] && command -v "$pkg_config" >/dev/null &&
        ! flags=$("$pkg_config" --cflags "$3" 2>/dev/null); then
        lacks "$3.pc" "$1"
        return
    fi
    # shellcheck disable=SC2086 # several words
    has_header "$2" $flags || lacks "$2" "$1"
}

command -v "$pkg_config" >/dev/null || lacks "$pkg_config" pkg-config
if command -v "${compile[0]}" >/dev/null; then
    needs libc6-dev stdio.h
    needs libdw-dev elfutils/libdw.h libdw
    needs libelf-dev gelf.h libelf
    needs libhwloc-dev hwloc.h hwloc
    needs libiberty-dev libiberty/demangle.h
    needs libjansson-dev jansson.h jansson
    needs libomp-dev omp-tools.h
    needs libpfm4-dev perfmon/pfmlib_perf_event.h
    needs zlib1g-dev zlib.h zlib
    # This header came with version 4, which is the oldest that will do.
    [[ $("${compile[@]}" -dumpmachine) != x86_64* ]] || needs libzydis-dev Zydis/Encoder.h
else
    lacks "${compile[0]}" gcc
fi

((${#lacking[@]})) || exit 0
echo "The build cannot find ${lacking[*]}. On Debian and Ubuntu:" \
    "apt-get install ${packages[*]} (elsewhere, see docs/install.md)" >&2
exit 1
