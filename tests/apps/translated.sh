# shellcheck shell=bash disable=SC2034,SC2154
need_wheels translated numpy==2.4.6 'cuda-toolkit[curand,cusparse,cusolver,nvjitlink]==13.0.3.0'
title='cuRAND, cuSPARSE and cuSOLVER of CUDA 13.0'
python_case translated
