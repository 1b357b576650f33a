# shellcheck shell=bash disable=SC2034
need_debian hashcat
need_python_applications
title="hashcat $(dpkg-query -W -f '${source:Upstream-Version}' hashcat)"
python_case apps
