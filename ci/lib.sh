# shellcheck shell=bash
# Sourced by the steps in this folder, which run from the repository's root.

# Puts the Python tools of ci/requirements.txt on PATH, installing them under target/ when the list has changed.
python_tools() {
    local venv=$PWD/target/venv
    if ! cmp -s ci/requirements.txt "$venv/requirements.txt"; then
        python3 -m venv "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check -r ci/requirements.txt
        cp ci/requirements.txt "$venv/requirements.txt"
    fi
    export PATH=$venv/bin:$PATH
}

# need COMMAND PACKAGE...: installs Debian's packages unless the command is already there.
need() {
    command -v "$1" >/dev/null && return
    shift
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
}

# Builds the binary and the made-up evidence that the tests in ci/tests judge with it.
build_samples() {
    local target=${CARGO_TARGET_DIR:-$PWD/target}
    export GATE_RUNNER=$target/debug/gate-runner GATE_SAMPLES=$target/samples
    cargo build --quiet -p gate-runner --bin gate-runner --example samples
    "$target/debug/examples/samples" "$GATE_SAMPLES"
}

# Builds the debug binary, fake-node, and the examples that write made-up inputs.
build_debug() {
    cargo build --quiet --locked -p gate-runner -p gate-rig -p gate-fixtures --bins --examples
}
