import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["ZLUDA_BUILD_DIR"])
ZLUDA = BUILD / "bin/zluda"
LIBRARIES = BUILD / "lib/zluda"
RUN_ON = Path(__file__).parents[2] / "scripts/run-on"
PROGRAMS = BUILD / "tests/programs"
# The runtime that scripts/test-sanitized preloads.
SANITIZER = os.environ.get("ZLUDA_TEST_SANITIZER", "")


def not_sanitized(reason):
    return unittest.skipIf(SANITIZER, f"under a sanitizer, {reason}")


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def zluda(self, *arguments, status=0, command=ZLUDA, **variables):
        if SANITIZER and "LD_PRELOAD" in variables:
            variables["LD_PRELOAD"] = f"{SANITIZER} {variables['LD_PRELOAD']}"
        result = subprocess.run(
            [command, *arguments],
            env=os.environ | variables,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def copy_installation(self):
        """A copy without the helper programs. Returns its command."""
        for part in ("bin", "lib"):
            shutil.copytree(BUILD / part, self.folder / "other place" / part, symlinks=True)
        return self.folder / "other place/bin/zluda"

    def write_helper(self, name, script):
        path = self.folder / "other place/libexec/zluda" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
        return path
