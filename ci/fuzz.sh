#!/bin/bash
# Keeps the fuzz targets, which are outside the workspace, formatted and compiling. It does not run them.
set -euo pipefail

command -v c++ >/dev/null || { apt-get update -qq && apt-get install -y -qq g++; }
cd fuzz
cargo fmt --check
cargo clippy --target-dir ../target --all-targets -- -D warnings
