"""hashcat passes its self-test and recovers a word that this test has hashed, the second time from saved kernels."""

import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import nvidia

WORD = "marmalade"
HASHES = {0: hashlib.md5(WORD.encode()).hexdigest(), 1400: hashlib.sha256(WORD.encode()).hexdigest()}

with tempfile.TemporaryDirectory() as name:
    # hashcat looks for NVRTC under the name that a toolkit has and a wheel lacks.
    folder, wheel = Path(name), Path(nvidia.__path__[0], "cu13/lib")
    (folder / "libnvrtc.so").symlink_to(wheel / "libnvrtc.so.13")
    (folder / "words").write_text(f"jam\n{WORD}\nhoney\n")
    environment = os.environ | {"LD_LIBRARY_PATH": f"{os.environ['LD_LIBRARY_PATH']}:{folder}:{wheel}"}
    options = ["--backend-ignore-opencl", "--potfile-disable", "--hwmon-disable", "--quiet"]
    for mode, digest in 2 * list(HASHES.items()):
        command = ["hashcat", *options, "-m", str(mode), digest, "words"]
        result = subprocess.run(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )
        assert result.returncode == 0 and f"{digest}:{WORD}" in result.stdout, result.stdout
