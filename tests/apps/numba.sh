# shellcheck shell=bash disable=SC2034
need_python_applications
title='Numba-CUDA 0.30.4'
python_case apps
