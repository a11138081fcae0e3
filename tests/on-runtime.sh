#!/usr/bin/env bash
# Usage: on-runtime.sh FOLDER TEST...
# Runs the tests with the folder's OpenMP runtimes, and none of its other libraries.
set -euo pipefail

folder=${1:?name the folder of a runtime: make test-runtime RUNTIME=DIR}
links=$(mktemp -d)
trap 'rm -rf "$links"' EXIT
chmod a+rx "$links"

# replace COMPILER NAME: links the folder's runtime under the name that the programs ask for.
replace() {
    local program=$BUILD/tests/programs/$1/constructs files=("$folder/$2".so*) wanted
    [[ -e ${files[0]} ]] || return 0
    wanted=$(readelf --dynamic "$program" | grep -o "$2\.so[.0-9]*")
    ln -s "$(realpath "${files[0]}")" "$links/$wanted"
    if [[ $(LD_LIBRARY_PATH=$links ldd "$program") != *"$links/$wanted"* ]]; then
        echo "$program does not take $wanted from LD_LIBRARY_PATH" >&2
        exit 1
    fi
    echo "$1's programs run on $(realpath "${files[0]}")"
}

replace gcc libgomp
replace clang libomp
if [[ -z $(ls "$links") ]]; then
    echo "$folder holds neither libomp.so nor libgomp.so.1" >&2
    exit 1
fi
LD_LIBRARY_PATH=$links${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "$(dirname "$0")/run.sh" "${@:2}"
