# shellcheck shell=bash disable=SC2034,SC2154
[[ $device != intel ]] || skip "Intel's CPU runtime would take hours"
need_blender
title='Blender 5.0.1, Cycles'
python_case blender
