"""The Windows build under Wine, installed in a folder whose name has a space and an accent."""

import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build-windows"


class Smoke(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.installed = cls.folder / "zluda für Windows"
        shutil.copytree(BUILD / "bin", cls.installed, symlinks=True, ignore=shutil.ignore_patterns("zluda-*-tests.exe"))
        shutil.copy(BUILD / "tests/windows/smoke.exe", cls.folder)
        shutil.copy(BUILD / "tests/windows/smoke.exe", cls.installed)

    def wine(self, *command, status=0, **variables):
        # A file, since Wine's own processes would keep a pipe open.
        with tempfile.TemporaryFile() as output:
            result = subprocess.run(
                [ROOT / "scripts/run-on", "wine", *command],
                env=os.environ | {"CUDA_CACHE_PATH": f"Z:{self.folder}/caché"} | variables,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=600,
            )
            output.seek(0)
            text = output.read().decode(errors="replace")
        self.assertEqual(result.returncode, status, text)
        return text

    def zluda(self, *arguments, **options):
        return self.wine(self.installed / "zluda.exe", *arguments, **options)

    def test_beside_a_program_and_then_from_the_cache(self):
        output = self.wine(self.installed / "smoke.exe", "beside", status=42)
        self.assertIn("passed", output)
        self.assertIn("kernel reverse, block (0, 0, 0): illegal access to 0x", output)
        output = self.wine(self.installed / "smoke.exe", "beside", status=42, ZLUDA_LOG="compile")
        self.assertIn("found in the cache: kernel reverse", output)

    def test_the_launcher_gives_a_program_the_driver_and_its_arguments(self):
        self.assertIn("failed: loading nvcuda.dll", self.wine("smoke.exe", status=1))
        arguments = ["a b", 'say "é"', "ends\\ with\\", ""]
        output = self.zluda("run", "--", "smoke.exe", *arguments, status=42)
        self.assertIn("".join(f"[{argument}]" for argument in arguments) + " passed", output)
        self.assertIn("cannot run absent.exe", self.zluda("run", "absent.exe", status=127))

    def test_the_dumper_names_the_fault(self):
        output = self.zluda("run", "--dump", "dümp", "smoke.exe", status=42)
        self.assertIn("CUDA_ERROR_ILLEGAL_ADDRESS", output)
        (log,) = (self.folder / "dümp").glob("*/calls.jsonl")
        self.assertIn("cuLaunchKernel", log.read_text())

    def test_missing_vendor_libraries_are_named(self):
        self.assertIn("amdhip64_7.dll or amdhip64_6.dll", self.zluda("info", "--backend", "hip", status=1))
        self.assertIn("ze_loader.dll", self.zluda("info", "--backend", "ze", status=1))

    def test_only_the_interfaces_are_exported_and_only_windows_is_imported(self):
        for library, prefix in ("nvcuda.dll", "cu"), ("zluda-dump/nvcuda.dll", "cu"), ("nvml.dll", "nvml"):
            tables = {
                kind: subprocess.check_output(["llvm-readobj-22", f"--coff-{kind}", BUILD / "bin" / library], text=True)
                for kind in ("exports", "imports")
            }
            names = {
                kind: {line.split()[1] for line in text.splitlines() if line.startswith("  Name: ") and line[8:]}
                for kind, text in tables.items()
            }
            self.assertGreater(len(names["exports"]), 10)
            self.assertEqual([name for name in names["exports"] if not name.startswith(prefix)], [])
            self.assertLessEqual(
                {name.lower() for name in names["imports"]},
                {"advapi32.dll", "kernel32.dll", "msvcrt.dll", "shell32.dll"},
            )
