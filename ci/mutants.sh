#!/bin/bash
# Changes the judge in one small way at a time, and lists in mutants.out/missed.txt the changes that no test notices.
# Each is a build of its own, so the whole takes an hour or two and is no part of .ci/run. Arguments go to cargo-mutants:
#   ci/mutants.sh --jobs 4
#   ci/mutants.sh --file crates/gate-judge/src/checks/pcie.rs
# It exits 2 when any is missed. Some always are, such as those that change only a message: read the list for one
# that could turn a pass into a failure or a gap, or the reverse, and add a test for it.
set -euo pipefail

tools=$PWD/target/tools
export PATH=$PATH:$tools/bin
command -v cargo-mutants >/dev/null || cargo install --locked --root "$tools" --version '^27' cargo-mutants

cargo mutants --package gate-judge "$@" -- --lib --test judge
