#!/usr/bin/env bash
# Runs the commands that README.md and docs/ show, compares the output that they show, and follows their links.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/lib.sh
. ci/lib.sh

build_debug
python3 ci/docs.py "${CARGO_TARGET_DIR:-target}" README.md docs/*.md
