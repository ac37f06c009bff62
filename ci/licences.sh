#!/usr/bin/env bash
# Fails if a crate that ships has a licence that ci/packaging/deny.toml does not allow.
set -euo pipefail
cd "$(dirname "$0")/.."

export PATH=$PATH:$PWD/target/cargo-deny/bin
if ! command -v cargo-deny >/dev/null; then
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$PWD/target/cargo-deny" --channel conda-forge cargo-deny=0.19.0
    else
        cargo install --quiet --locked --root target/cargo-deny cargo-deny@0.19.0
    fi
fi

check() {
    cargo-deny --locked --manifest-path crates/gate-runner/Cargo.toml check --config "$1" licenses
}
check "$PWD/ci/packaging/deny.toml"

# The same check must refuse the same crates once a licence that they need is taken off the list.
stricter=$(mktemp)
trap 'rm "$stricter"' EXIT
sed 's/"ISC", //' ci/packaging/deny.toml >"$stricter"
if refusal=$(check "$stricter" 2>&1) || ! grep -q rejected <<<"$refusal"; then
    echo "the licence check let a licence through that is not on its list" >&2
    exit 1
fi
