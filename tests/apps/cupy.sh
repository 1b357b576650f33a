# shellcheck shell=bash disable=SC2034
need_python_applications
title='CuPy 14.2.0'
python_case apps
