# shellcheck shell=bash disable=SC2034
need_python_applications
title='Warp 1.20.1'
python_case apps
