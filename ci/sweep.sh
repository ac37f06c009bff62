#!/bin/bash
# Makes every driver call of the gate fail in turn: with an error, a hang, a crash, or by being missing.
set -euo pipefail

cargo test --locked -p gate-runner --test live -- --ignored --nocapture sweep::
