#!/usr/bin/env bash
# coverage.sh COVERAGE-TOOL CONFORMANCE-SUITE PAGE: the page is current, and each modifier of each form on it has a conformance case.
set -euo pipefail

if ! "$1" | diff - "$3"; then
    echo "The page is out of date. Run: $1 > $3" >&2
    exit 1
fi
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
"$2" '[write]'
"$1" ./*.ptx
