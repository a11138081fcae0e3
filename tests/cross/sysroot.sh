#!/usr/bin/env bash
# sysroot.sh ARCHITECTURE FOLDER: unpacks Debian's libraries for another architecture into FOLDER.
# apt works on lists of its own there, so this needs no root and installs nothing.
set -euo pipefail

architecture=$1
sysroot=$(realpath -m "$2")
work=$sysroot/apt
packages=(zlib1g-dev libjansson-dev libdw-dev libhwloc-dev libiberty-dev libpfm4-dev)

mkdir -p "$work/lists/partial" "$work/archives/partial"
: >"$work/status"
apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
    -o "Dir::State=$work" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=true)
"${apt[@]}" update
"${apt[@]}" install --download-only --no-install-recommends "${packages[@]}"

for package in "$work"/archives/*.deb; do
    # The cross compiler brings its own C library and kernel headers.
    case ${package##*/} in
    libc6* | libgcc* | linux-libc-dev*) ;;
    *) dpkg-deb --extract "$package" "$sysroot" ;;
    esac
done
rm -r "$work"

find "$sysroot" -type l -lname '/*' | while read -r link; do
    ln -sfr "$sysroot$(readlink "$link")" "$link"
done
