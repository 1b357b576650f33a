import os
import subprocess
import tempfile
import unittest
from pathlib import Path

BUILD = Path(os.environ["ZLUDA_BUILD_DIR"])
ZLUDA = BUILD / "bin/zluda"
LIBRARIES = BUILD / "lib/zluda"
PROGRAMS = BUILD / "tests/programs"


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def zluda(self, *arguments, status=0, command=ZLUDA, **variables):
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
