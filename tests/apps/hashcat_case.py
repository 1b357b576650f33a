"""hashcat passes its self-tests and recovers a word that this test has hashed, the second time from saved kernels."""

import ctypes
import hashlib
import os
import subprocess
from pathlib import Path

import nvidia

WORD = b"marmalade"

crypt = ctypes.CDLL("libcrypt.so.1").crypt
crypt.restype = ctypes.c_char_p
hashes = {
    0: hashlib.md5(WORD).hexdigest(),
    1400: hashlib.sha256(WORD).hexdigest(),
    3200: crypt(WORD, b"$2b$04$abcdefghijklmnopqrstuu").decode(),
}
options = ["--backend-ignore-opencl", "--potfile-disable", "--quiet"]
if os.environ["ZLUDA_BACKEND"] != "cpu":
    # A simulator is too slow for hashcat's tuning and for its general kernels.
    hashes = {0: hashes[0]}
    options += ["--optimized-kernel-enable", "--force", "-n", "1", "-u", "1", "-T", "32"]

# hashcat looks for NVRTC under the name that a toolkit has and a wheel lacks.
folder, wheel = Path.cwd(), Path(nvidia.__path__[0], "cu13/lib")
(folder / "libnvrtc.so").symlink_to(wheel / "libnvrtc.so.13")
(folder / "words").write_bytes(b"jam\n" + WORD + b"\nhoney\n")
environment = os.environ | {"LD_LIBRARY_PATH": f"{os.environ['LD_LIBRARY_PATH']}:{folder}:{wheel}"}


def recover_all():
    """Returns the kernels that hashcat has saved, with their times."""
    for mode, digest in hashes.items():
        command = ["hashcat", *options, "-m", str(mode), digest, "words"]
        result = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True)
        assert result.returncode == 0 and f"{digest}:{WORD.decode()}" in result.stdout, result.stdout
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*.kernel")}


saved = recover_all()
assert len(saved) >= len(hashes), saved
assert recover_all() == saved
