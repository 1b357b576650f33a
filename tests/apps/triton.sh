# shellcheck shell=bash disable=SC2034
need_python_applications
title='Triton 3.9.0'
python_case apps
