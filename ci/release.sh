#!/usr/bin/env bash
# Builds the release into dist/: a tarball, a .deb and an .rpm for each architecture, and their checksums.
# Usage: ci/release.sh [x86_64] [aarch64]. The default is both. This machine's own is always among them, as its binary
# writes the manual.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/lib.sh
. ci/lib.sh

declare -A debian_name=([x86_64]=amd64 [aarch64]=arm64)
[ $# -gt 0 ] || set -- "${!debian_name[@]}"
mapfile -t architectures < <(printf '%s\n' "$(uname -m)" "$@" | sort -u)
for arch in "${architectures[@]}"; do
    [ -n "${debian_name[$arch]:-}" ] || { echo "there is no release for $arch: name x86_64 or aarch64" >&2 && exit 2; }
done

target=${CARGO_TARGET_DIR:-$PWD/target}
version=$(cargo pkgid --package gate-runner | sed 's/.*[#@]//')
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct)}
export SOURCE_DATE_EPOCH
umask 022
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

# Zig links against the symbols of any glibc, for any architecture.
install_tools() {
    local venv=$target/release-tools
    need rpmbuild rpm
    need dpkg-deb dpkg
    [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
    "$venv/bin/pip" install --quiet --disable-pip-version-check cargo-zigbuild==0.24.0 ziglang==0.17.1
    export PATH=$venv/bin:$PATH
}

binary() { echo "$target/$1-unknown-linux-gnu/release/gate-runner"; }

build() {
    local triple=$1-unknown-linux-gnu
    [ -d "$(rustc --print target-libdir --target "$triple")" ] || rustup target add "$triple"
    cargo-zigbuild zigbuild --locked --release --package gate-runner --bin gate-runner --target "$triple.2.17"
}

# What is the same for every architecture.
stage_common() {
    local doc=$work/common/share/doc/gate-runner
    "$(binary "$(uname -m)")" manual "$work/common/share"
    gzip -9n "$work"/common/share/man/man1/*
    mkdir -p "$doc"
    git ls-files -z deploy | xargs -0r cp --parents --target-directory "$work/common"
    git ls-files -z README.md acceptance.toml docs LICENSE | xargs -0 cp --parents --target-directory "$doc"
    python3 ci/packaging/notices.py >"$doc/THIRD-PARTY-NOTICES"
    # Minimal Debian images keep only this file of a package's documents.
    cat LICENSE <(echo) "$doc/THIRD-PARTY-NOTICES" >"$doc/copyright"
    chmod -R u=rwX,go=rX "$work/common"
}

pack() {
    local arch=$1 name=gate-runner-$version-$1 root=$work/root-$1
    cp -a "$work/common" "$work/$name"
    install -D "$(binary "$arch")" "$work/$name/bin/gate-runner"
    tar --create --directory "$work" --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" \
        "$name" | gzip -9n >"dist/$name.tar.gz"

    mkdir -p "$root/opt"
    mv "$work/$name/deploy" "$root/opt/gate-runner"
    mv "$work/$name" "$root/usr"
    rpmbuild --quiet -bb --target "$arch-linux" --define "_topdir $work/rpm" --define "_rpmdir $PWD/dist" \
        --define "_rpmfilename gate-runner-$version-1.$arch.rpm" --define "gate_version $version" \
        --define "staged $root" ci/packaging/gate-runner.spec >/dev/null

    # Debian's zsh looks in a folder of its own.
    mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
    mkdir "$root/DEBIAN"
    sed -e "s/@VERSION@/$version/" -e "s/@ARCH@/${debian_name[$arch]}/" -e "s/@SIZE@/$(du -sk --apparent-size "$root" | cut -f1)/" \
        ci/packaging/control >"$root/DEBIAN/control"
    (cd "$root" && find opt usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group -Zxz --build "$root" dist >/dev/null
}

install_tools
for arch in "${architectures[@]}"; do build "$arch"; done
stage_common
rm -rf dist && mkdir dist
for arch in "${architectures[@]}"; do pack "$arch"; done
(cd dist && sha256sum gate-runner* | tee SHA256SUMS)
