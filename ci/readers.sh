#!/usr/bin/env bash
# Reads our JUnit, JSON, metrics and limits files with parsers and validators that we did not write.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/lib.sh
. ci/lib.sh

python_tools
build_samples
pytest -q -p no:cacheprovider ci/tests/test_readers*.py
