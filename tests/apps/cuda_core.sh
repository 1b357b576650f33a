# shellcheck shell=bash disable=SC2034
need_python_applications
title='cuda.core 1.3.1, cuda.bindings 13.5.1'
python_case apps
