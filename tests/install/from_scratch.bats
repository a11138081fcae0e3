#!/usr/bin/env bats
# An ordinary user builds and installs from the tarball and from a clone, and makes the package.

load ../helpers
load ../installed

setup() {
    unset BUILD CC CFLAGS LDFLAGS
    enter_home
}

teardown() {
    leave_home
}

user_makes() {
    as_user make --silent --jobs="$(nproc)" -C "$@"
}

@test "from the tarball, in a folder with a space, with a distribution's flags" {
    make --silent -C "$ROOT" BUILD="$HOME" dist
    mkdir 'my sources'
    tar -xf "ucprof-$VERSION.tar.gz" -C 'my sources' --strip-components=1
    user_makes 'my sources' install PREFIX="$HOME/my tools" CC=clang \
        CFLAGS='-O2 -fstack-protector-strong -D_FORTIFY_SOURCE=2 -frecord-gcc-switches' \
        LDFLAGS='-Wl,--as-needed,-z,relro,--build-id=0x0123abcd' 2>stderr
    diff /dev/null stderr
    rm -r 'my sources'
    is_complete 'my tools'
    for file in 'my tools'/{bin/ucprof,lib/libucprof.so}; do
        grep -qa 'clang.*-fstack-protector-strong' "$file"
        [[ $(readelf --notes "$file") == *'Build ID: 0123abcd'* ]]
    done
    does_main_job 'my tools/bin/ucprof'
}

@test "from a clone, and from the package that it makes" {
    git -C "$ROOT" rev-parse HEAD || skip "this is not a git checkout"
    git clone --quiet "file://$ROOT" clone
    user_makes clone install deb PREFIX="$HOME/.local"
    [[ -z $(as_user git -C clone status --porcelain) ]]
    mv clone/build/*.deb ucprof.deb
    is_complete .local
    does_main_job .local/bin/ucprof
    user_makes clone uninstall PREFIX="$HOME/.local"
    [[ -z $(find .local ! -type d) ]]
    rm -rf clone

    dpkg-checkbuilddeps -d "$(dpkg-deb --field ucprof.deb Depends)" /dev/null
    # dpkg installs into a root of its own, which has none of the dependencies.
    mkdir -p system/var/lib/dpkg
    dpkg=(env PATH="$PATH:/usr/sbin:/sbin" dpkg --root=system --log=/dev/null --force-not-root)
    as_user "${dpkg[@]}" --force-depends --install ucprof.deb
    is_complete system/usr
    does_main_job system/usr/bin/ucprof
    as_user "${dpkg[@]}" --purge ucprof
    [[ ! -e system/usr ]]
}
