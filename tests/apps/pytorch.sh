# shellcheck shell=bash disable=SC2034,SC2154
# shellcheck source=scripts/lib/frameworks.sh
source "$root/scripts/lib/frameworks.sh"
command -v micromamba >/dev/null || skip "it needs micromamba"
need_frameworks
title='PyTorch 2.10.0 (conda-forge)'
python_case pytorch
# The simulated Intel GPU's own compiler takes too long over fused attention.
[[ $device == cpu ]] || command+=(Small)
[[ $device != gfx* ]] || command+=(FusedAttention)
