import re
import subprocess
import unittest
from pathlib import Path

from harness import BUILD, LIBRARIES, PROGRAMS, SANITIZER, Case

HERE = Path(__file__).parent
PLANTED = BUILD / "tests/checks/planted"
SOURCE = (HERE / "planted.cu").read_text()
BUGS = [
    (number, *found.groups())
    for number, line in enumerate(SOURCE.splitlines(), 1)
    if (found := re.search(r"// (\w+): (memory|race|init|sync): (.*)", line))
]


class Checks(Case):
    def test_each_planted_bug_is_found_at_its_line(self):
        self.assertGreaterEqual(len(BUGS), 30)
        for line, name, kind, words in BUGS:
            with self.subTest(name):
                result = self.zluda("run", "--check", kind, PLANTED, name, status=1)
                self.assertRegex(result.stderr, words)
                self.assertRegex(result.stderr, rf"planted\.cu:{line}\b")
                self.assertRegex(result.stderr, rf"in kernel {name}, block \(0, 0, 0\), thread \(\d+, 0, 0\)")
                error = 0 if kind != "memory" else 716 if "misaligned" in name else 700
                self.assertEqual(result.stdout, f"error {error}\n")
                self.assertNotIn("leak of", result.stderr)

    def test_the_thread_is_the_one_at_fault(self):
        result = self.zluda("run", "--check", "all", PLANTED, "write_after_end", status=1)
        self.assertIn("thread (63, 0, 0)", result.stderr)

    def test_a_leak_is_found(self):
        self.assertIn("leak of 256 bytes", self.zluda("run", "--check", "memory", PLANTED, "leak", status=1).stderr)

    def test_only_what_was_asked_for_is_reported(self):
        for name in "leak", "writes_race", "unwritten_shared", "write_after_end":
            self.assertEqual(self.zluda("run", "--check", "sync", PLANTED, name).stderr, "")

    def test_correct_kernels_pass(self):
        for name in re.findall(r"KERNEL\((correct_\w+)\)", SOURCE):
            for program in PLANTED, f"{PLANTED}-unoptimised":
                with self.subTest(name, program=program):
                    result = self.zluda("run", "--check", "memory,race,init,sync", program, name)
                    self.assertEqual((result.stdout, result.stderr), ("error 0\n", ""))

    def test_arrays_are_kept_apart_in_an_unoptimised_build_too(self):
        for name in "shared_into_next", "local_into_next":
            result = self.zluda("run", "--check", "all", f"{PLANTED}-unoptimised", name, status=1)
            self.assertIn("out-of-bounds write", result.stderr)

    def test_thrust_and_cub_pass(self):
        # The program does not free all that it allocates.
        said = self.zluda("run", "--check", "all", PROGRAMS / "algorithms", status=1).stderr
        self.assertEqual(
            [line for line in said.splitlines() if not re.search(r"check: (leak of|\d+ findings)", line)], []
        )

    def test_a_finding_shows_in_the_status_of_a_script_and_without_the_command(self):
        self.zluda("run", "--check", "race", "sh", "-c", '"$0" writes_race; exit 0', PLANTED, status=1)
        self.zluda("run", "--check", "race", "sh", "-c", '"$0" writes_race; exit 7', PLANTED, status=7)
        result = self.zluda(
            "writes_race", command=PLANTED, status=1, ZLUDA_CHECK="race", LD_LIBRARY_PATH=str(LIBRARIES)
        )
        self.assertEqual(result.stdout, "error 0\n")
        self.assertIn("check: 1 finding\n", result.stderr)

    def test_bad_requests_are_refused(self):
        self.assertIn("memory, race, init", self.zluda("run", "--check", "races", "true", status=1).stderr)
        self.assertIn("must be cpu", self.zluda("run", "--check", "all", "--backend", "hip", "true", status=1).stderr)


class Debugging(Case):
    def test_a_program_runs_as_usual(self):
        self.assertEqual(self.zluda("run", "--debug", BUILD / "tests/checks/stepped").stdout, "result 27\n")

    @unittest.skipIf("tsan" in Path(SANITIZER).name, "gdb hangs if ThreadSanitizer is preloaded into it")
    def test_gdb_stops_in_a_thread_and_steps_over_a_barrier(self):
        gdb = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off"]
        probe = subprocess.run([*gdb, "-ex", "run", "true"], capture_output=True, text=True, timeout=300)
        if "exited normally" not in probe.stdout:
            self.skipTest("this machine does not let gdb run programs")
        commands = ["break stepped.cu:5 if threadIdx.x == 3 && blockIdx.x == 1", "run", "next", "next"]
        commands += ["print threadIdx.x + 100 * blockIdx.x + 1000 * blockDim.x", "continue"]
        options = [word for command in commands for word in ("-ex", command)]
        output = self.zluda("run", "--debug", "--", *gdb, *options, BUILD / "tests/checks/stepped").stdout
        self.assertRegex(output, r"stepped \(blockIdx=\{x = 1, y = 0, z = 0\}, threadIdx=\{x = 3, y = 0, z = 0\}\)")
        self.assertRegex(output, r"(?s)// first.*// second.*// third.*= 8103\n.*result 27")
