#!/usr/bin/env bash
# Installs what ci/release.sh has put in dist/, here and in an image, and the last commit through cargo, and runs each
# on a fake node from outside the checkout. It removes what it installed. Run it as root on x86-64.
# Usage: ci/install.sh [packages] [container] [cargo]. The default is all three.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/lib.sh
. ci/lib.sh

repo=$PWD
target=${CARGO_TARGET_DIR:-$PWD/target}
work=$(mktemp -d)
installed=
clean_up() {
    [ -z "$installed" ] || dpkg --purge gate-runner >/dev/null
    rm -r "$work"
}
trap clean_up EXIT

fail() {
    echo "$*" >&2
    exit 1
}

# exits CODE COMMAND...
exits() {
    local code=0
    "${@:2}" >"$work/output" 2>&1 || code=$?
    [ "$code" = "$1" ] || fail "${*:2} exited $code, not $1: $(cat "$work/output")"
}

# on_fake_node BINARY NAME SCENARIO CODE: leaves its reports in $work/NAME.
on_fake_node() (
    rm -rf "${work:?}/$2"
    eval "$("$target/debug/fake-node" "$work/node" "$3")"
    # shellcheck disable=SC2086 # The flags are meant to be split.
    exits "$4" "$1" run --suite quick --out "$work/$2" --config "$FAKE_LIMITS" $FAKE_FLAGS
    for file in evidence.jsonl junit.xml report.html report.json; do
        [ -s "$work/$2/$file" ] || fail "$1 wrote no $file"
    done
)

gates() {
    on_fake_node "$1" healthy '{}' 0
    on_fake_node "$1" narrow '{"gpu": {"0": {"width": 8}}}' 1
    grep -q '"narrow_link"' "$work/narrow/report.json" || fail "$1 did not name the narrow link"
    echo "$1 accepts a healthy fake node and rejects a narrow link"
}

# judges_alike COMMAND...: it gives the installed binary's report, byte for byte.
judges_alike() {
    exits 1 /usr/bin/gate-runner judge --json "$work/narrow/evidence.jsonl"
    mv "$work/output" "$work/expected"
    exits 1 "$@" judge --json "$work/narrow/evidence.jsonl"
    cmp "$work/output" "$work/expected"
    echo "$* gives the same report"
}

# unpack ARCH MACHINE: the tarball goes to $work/ARCH, and the .rpm must hold the same binary.
unpack() {
    local binary=$work/$1/bin/gate-runner newest
    mkdir "$work/$1"
    tar --extract --strip-components=1 --directory "$work/$1" --file "$repo"/dist/gate-runner-*-"$1".tar.gz
    readelf --wide --file-header --sections --version-info "$binary" >"$work/elf"
    grep -q "Machine:.*$2" "$work/elf" || fail "the $1 binary is for another machine"
    ! grep -q '\.symtab\|\.debug_info' "$work/elf" || fail "the $1 binary is not stripped"
    newest=$(grep -o 'GLIBC_[0-9A-Z._]*' "$work/elf" | sort -V | tail -1)
    [ "$(printf '%s\n' "$newest" GLIBC_2.17 | sort -V | tail -1)" = GLIBC_2.17 ] || fail "the $1 binary needs $newest"

    rpm --root "$work/rpm-$1" --install --nodeps --ignorearch "$repo"/dist/gate-runner-*."$1".rpm 2>"$work/output" ||
        fail "$(cat "$work/output")"
    cmp "$binary" "$work/rpm-$1/usr/bin/gate-runner"
    diff -r "$work/$1/deploy" "$work/rpm-$1/opt/gate-runner"
    echo "the $1 binary is stripped, needs $newest at most, and is the same in the .rpm"
}

check_manual() {
    local completions=/usr/share/bash-completion/completions/gate-runner offered
    # Minimal images tell dpkg to leave man pages out.
    dpkg-deb --extract "$1" "$work/deb"
    man -M "$work/deb/usr/share/man" gate-runner-run >"$work/output"
    grep -q -- --suite "$work/output" || fail "the man page of run lacks its flags"
    offered=$(bash -c ". $completions; COMP_WORDS=(gate-runner ''); COMP_CWORD=1
        \$(complete -p gate-runner | sed 's/.*-F \([^ ]*\).*/\1/') gate-runner '' gate-runner; echo \${COMPREPLY[*]}")
    [[ $offered == *compare* && $offered != *worker* ]] || fail "bash offers: $offered"
    grep -q '^clap [0-9]' /usr/share/doc/gate-runner/copyright || fail "the third-party notices are missing"
}

from_packages() {
    need readelf binutils
    need rpm rpm
    need man man-db
    need qemu-aarch64 qemu-user
    need /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 libc6-arm64-cross
    (cd "$repo/dist" && sha256sum --check --quiet SHA256SUMS)
    unpack x86_64 X86-64
    unpack aarch64 AArch64
    dpkg-deb --fsys-tarfile "$repo"/dist/gate-runner_*_arm64.deb | tar -xO ./usr/bin/gate-runner |
        cmp - "$work/aarch64/bin/gate-runner"

    [[ ! -e /usr/bin/gate-runner && ! -e /opt/gate-runner ]] || fail "gate-runner is already installed here"
    installed=yes
    dpkg --install "$repo"/dist/gate-runner_*_amd64.deb >/dev/null
    cmp /usr/bin/gate-runner "$work/x86_64/bin/gate-runner"
    diff -r /opt/gate-runner "$work/x86_64/deploy"
    gates /usr/bin/gate-runner
    check_manual "$repo"/dist/gate-runner_*_amd64.deb
    judges_alike qemu-aarch64 -L /usr/aarch64-linux-gnu "$work/aarch64/bin/gate-runner"

    if command -v micromamba >/dev/null; then
        local old=$target/glibc-2.17/x86_64-conda-linux-gnu/sysroot/lib64
        [ -d "$old" ] ||
            micromamba create --quiet --yes --prefix "$target/glibc-2.17" --channel conda-forge sysroot_linux-64=2.17
        judges_alike "$old/ld-2.17.so" --library-path "$old" /usr/bin/gate-runner
    else
        echo "not run on glibc 2.17 itself, which comes through micromamba"
    fi

    dpkg --purge gate-runner >/dev/null
    installed=
    [[ ! -e /usr/bin/gate-runner && ! -e /opt/gate-runner ]] || fail "the package left files behind"
}

# Debian's image is made here from Debian's packages, so that no registry and no engine is needed.
build_image() {
    local base
    exits 0 debootstrap --variant=minbase bookworm base
    base=$(buildah from scratch)
    buildah add --quiet "$base" base / >/dev/null
    buildah commit --quiet --rm "$base" debian:bookworm-slim >/dev/null
    exits 0 buildah build --pull-never --file "$repo/Containerfile" --tag gate-runner "$repo/dist"
}

from_container() {
    local container entrypoint
    need buildah buildah
    need debootstrap debootstrap
    export BUILDAH_ISOLATION=chroot CONTAINERS_STORAGE_CONF=$work/storage.conf
    printf '[storage]\ndriver = "vfs"\ngraphroot = "%s"\nrunroot = "%s"\n' "$work/images" "$work/run" >storage.conf
    build_image
    container=$(buildah from --pull-never gate-runner)
    entrypoint=$(buildah inspect --type image --format '{{index .OCIv1.Config.Entrypoint 0}}' gate-runner)
    cat >gate-in-the-image <<SCRIPT
#!/bin/sh
exec buildah run --volume "$work:$work" --env LD_LIBRARY_PATH="\$LD_LIBRARY_PATH" --env FAKE_GPU_NODE="\$FAKE_GPU_NODE" \\
    "$container" -- "$entrypoint" "\$@"
SCRIPT
    chmod +x gate-in-the-image
    gates ./gate-in-the-image
}

from_cargo() {
    # Cargo cannot fetch from a shallow clone, so the last commit gets a repository of its own.
    git init --quiet source
    git -C "$repo" archive HEAD | tar --extract --directory source
    git -C source add --all --force
    git -C source -c user.name=ci -c user.email=ci@example.invalid commit --quiet --message "The last commit"
    # The release profile is proved by the packages. The debug one shares its dependencies with the other steps.
    cargo install --quiet --locked --debug --git "file://$work/source" --root cargo --target-dir "$target" gate-runner
    gates "$work/cargo/bin/gate-runner"
}

[ $# -gt 0 ] || set -- packages container cargo
build_debug
cd "$work"
for source in "$@"; do "from_$source"; done
