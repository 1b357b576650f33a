import os
import subprocess
import sys
from pathlib import Path

from building import FUNCTION
from harness import Case

BUILDING = (sys.executable, Path(__file__).with_name("building.py"))


class Shims(Case):
    def check(self, *arguments):
        """The kernel triples 5 and adds an entry of a table, which is 2."""
        with self.subTest(arguments=arguments):
            self.assertEqual(self.zluda("run", *BUILDING, *arguments).stdout, "17\n")

    def nvcc(self, *options):
        (self.folder / "triple.cu").write_text(FUNCTION)
        # nvcc crashes if a sanitizer is preloaded.
        command = ["env", "-u", "LD_PRELOAD", os.environ["NVCC"], "-rdc=true", "triple.cu", *options]
        subprocess.run(command, cwd=self.folder, check=True)

    def test_a_cubin_from_nvrtc_runs_and_survives_being_saved(self):
        for release in ("12", "13"):
            self.check(release, "whole")
            self.check(release, "saved")
            self.assert_holds_machine_code()

    def test_links_of_each_form_run(self):
        for release in ("12", "13"):
            for forms in ("CUBIN,CUBIN,CUBIN", "PTX,PTX,PTX", "LTOIR,LTOIR,LTOIR", "LTOIR,CUBIN,PTX"):
                self.check(release, forms)
                self.assert_holds_machine_code()

    def test_an_input_of_weak_definitions_may_be_given_twice(self):
        self.check("13", "twice")

    def test_inputs_from_which_the_linker_takes_machine_code_keep_their_ptx(self):
        self.nvcc("-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_120,code=compute_120")
        self.check("13", "PTX,PTX", "triple.fatbin")
        self.check("13", "saved")
        self.assert_holds_machine_code()
        self.nvcc("-c", "-arch=sm_80")
        self.check("13", "LTOIR,CUBIN", "triple.o")
        subprocess.run(["ar", "rc", "triple.a", "triple.o"], cwd=self.folder, check=True)
        self.check("13", "PTX,PTX", "triple.a")

    def test_ptx_that_the_linker_has_compiled_is_not_added_twice(self):
        self.nvcc("-c", "-arch=sm_75")
        self.check("13", "PTX,PTX", "triple.o")
        self.nvcc("-fatbin", "-gencode=arch=compute_80,code=[lto_80,sm_80,compute_80]")
        self.check("13", "LTOIR,LTOIR", "triple.fatbin")

    def assert_holds_machine_code(self):
        """What a program caches must still be NVIDIA's own code, for a later run on NVIDIA's driver."""
        listing = subprocess.run(["readelf", "-hSW", "out.cubin"], cwd=self.folder, capture_output=True, text=True)
        self.assertRegex(listing.stdout, r"(?s)NVIDIA CUDA.*\.text\.k +PROGBITS")
