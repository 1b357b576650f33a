# shellcheck shell=bash disable=SC2034
need_python_applications
title='nvidia-ml-py 13.620.70'
python_case apps
