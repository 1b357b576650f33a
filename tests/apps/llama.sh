# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=scripts/lib/frameworks.sh
source "$root/scripts/lib/frameworks.sh"
command -v micromamba >/dev/null || skip "it needs micromamba"
[[ $device == cpu ]] || skip "a simulated GPU is too slow"
need_frameworks
need_language_model
title='llama.cpp b7700 (conda-forge)'
python_case pytorch
command+=("$tools/smollm2-F16.gguf" "$tools/smollm2-Q4_K_M.gguf")
