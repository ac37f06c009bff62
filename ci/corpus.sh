#!/bin/bash
# Judges a corpus of inputs from the field, where one lies beside the repository. CORPUS names another place.
set -euo pipefail

corpus=${CORPUS:-../shared/corpus}
if [ ! -x "$corpus/check" ]; then
    echo "corpus: skipped, as there is no $corpus/check"
    exit 0
fi
cargo build --release --locked
"$corpus/check" "${CARGO_TARGET_DIR:-target}/release/gate-runner"
