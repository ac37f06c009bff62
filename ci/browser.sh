#!/usr/bin/env bash
# Opens the HTML reports in Chromium, on screen and in print. Set CHROMIUM to use one that is not on PATH.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/lib.sh
. ci/lib.sh

need "${CHROMIUM:-chromium}" chromium fonts-liberation
need pdftotext poppler-utils
python_tools
build_samples
pytest -q -p no:cacheprovider ci/tests/test_browser*.py
