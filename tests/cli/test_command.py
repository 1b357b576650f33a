import os
import re
import shutil
import signal
import subprocess

from harness import BUILD, LIBRARIES, PROGRAMS, ZLUDA, Case, not_sanitized

PTX = """\
.version 8.0
.target sm_80
.address_size 64
.entry first(.param .u64 p) { .reg .b64 %d; .reg .b32 %r;
    ld.param.u64 %d, [p]; mov.u32 %r, %ntid.x; st.global.u32 [%d], %r; }
.entry second() { ret; }"""


class Usage(Case):
    def test_help_and_version(self):
        self.assertRegex(self.zluda("--version").stdout, r"^zluda \d+\.\d+\.\d+\n$")
        for command in ("run", "info", "compile", "check", "summary", "replay", "report", "cache", "selftest"):
            self.assertIn(command, self.zluda("--help").stdout)
            self.assertIn("Usage", self.zluda(command, "--help").stdout)

    def test_a_mistake_is_named(self):
        self.assertIn("subcommand", self.zluda(status=2).stderr)
        self.assertIn("fly", self.zluda("fly", status=2).stderr)
        self.assertIn("program", self.zluda("run", status=2).stderr)
        self.assertIn("--speed", self.zluda("run", "--speed", "true", status=2).stderr)
        self.assertIn("must be cpu, hip or ze", self.zluda("run", "--backend", "tpu", "true", status=1).stderr)


class Run(Case):
    def test_the_program_gets_its_arguments_untouched(self):
        arguments = ["--help", "a b", "", "[x,y]", "--", "--backend"]
        for start in (["--"], ["--cpu-threads", "2"], ["--cpu-threads=2", "--"]):
            output = self.zluda("run", *start, "printf", "%s\n", *arguments).stdout
            self.assertEqual(output.splitlines(), arguments)

    def test_exit_status_and_signals_are_the_programs(self):
        self.zluda("run", "sh", "-c", "exit 7", status=7)
        self.zluda("run", "sh", "-c", "kill -TERM $$", status=-signal.SIGTERM)
        self.assertIn(r"cannot run no\x1bsuch", self.zluda("run", "no\x1bsuch", status=127).stderr)
        self.zluda("run", self.folder, status=126)

    def test_options_become_variables_and_the_users_path_stays(self):
        script = 'echo "$ZLUDA_CPU_PATH $LD_LIBRARY_PATH"'
        result = self.zluda("run", "--cpu-path", "scalar", ZLUDA, "run", "sh", "-c", script, LD_LIBRARY_PATH="/mine")
        self.assertEqual(result.stdout, f"scalar {LIBRARIES.resolve()}:/mine\n")

    def test_an_installation_can_be_moved_and_linked_to(self):
        (self.folder / "link").symlink_to(self.copy_installation())
        run = ("run", PROGRAMS / "speaking")
        self.assertIn("installation is incomplete", self.zluda(*run, command=self.folder / "link", status=1).stderr)

        compiler = self.write_helper("zluda-compiler", "echo out of ideas >&2; exit 1")
        complaint = self.zluda(*run, command=self.folder / "link", status=1).stderr
        self.assertRegex(complaint, "the compiler ended while it worked on kernel .*speak.*: out of ideas")

        shutil.copy2(BUILD / "libexec/zluda/zluda-compiler", compiler)
        self.assertIn("hello", self.zluda(*run, command=self.folder / "link").stdout)

    def test_kernels_print_in_order_and_the_driver_is_quiet(self):
        result = self.zluda("run", PROGRAMS / "speaking")
        line = "thread 33 says hello, 2.50 and 10000000000"
        self.assertEqual((result.stdout, result.stderr), (f"before\n{line}\nafter: cudaSuccess cudaSuccess\n", ""))

    def test_a_failed_assertion_is_reported(self):
        result = self.zluda("run", PROGRAMS / "speaking", "fail", status=1)
        self.assertIn("after: cudaSuccess cudaErrorAssert", result.stdout)
        self.assertRegex(result.stderr, r"speaking.cu:\d+: .*thread: \[39,0,0\] Assertion `threadIdx.x < limit` failed")

    def test_a_program_without_ptx_is_told_what_to_do(self):
        result = self.zluda("run", PROGRAMS / "machine-code-only", status=1)
        self.assertIn("cudaErrorNoKernelImageForDevice", result.stdout)
        self.assertRegex(result.stderr, r"\Azluda: .*/machine-code-only has no PTX.*sm_86.*code=compute_80\n\Z")


class Info(Case):
    def test_devices_are_listed(self):
        output = self.zluda("info", "--cpu-devices", "2", "--cpu-threads", "4", "--cpu-memory", "1G").stdout
        self.assertIn("CPU device (--backend cpu): in use", output)
        self.assertEqual(output.count("2 multiprocessors"), 2)

    def test_hidden_devices_are_explained(self):
        self.assertIn(
            "CUDA_VISIBLE_DEVICES hides 1 of 1", self.zluda("info", status=1, CUDA_VISIBLE_DEVICES="-1").stdout
        )


class Compile(Case):
    def setUp(self):
        super().setUp()
        self.source = self.folder / "in.ptx"
        self.source.write_bytes(b"\xef\xbb\xbf" + PTX.replace("\n", "\r\n").encode())

    def test_each_form_of_output(self):
        self.zluda("compile", "--target", "cpu", "in.ptx", "-o", "out")
        self.assertTrue((self.folder / "out").read_bytes().startswith(b"\x7fELF"))
        self.zluda("compile", "--remarks", "--block", "64", "in.ptx", "-o", "special")
        self.assertNotEqual((self.folder / "out").read_bytes(), (self.folder / "special").read_bytes())
        self.assertRegex(
            self.zluda("compile", "--emit", "llvm", "in.ptx", "-o", "-").stdout, r"(?s)define .*first.*second"
        )
        assembly = self.zluda("compile", "--emit", "asm", "--kernel", "second", "in.ptx", "-o", "-").stdout
        self.assertTrue("ret" in assembly and "second" in assembly and "first" not in assembly, assembly)
        self.assertIn(
            "squares", self.zluda("compile", "--emit=llvm", PROGRAMS / "old_runtime.fatbin", "-o", "-").stdout
        )

    def test_a_failure_names_its_cause_and_keeps_the_old_output(self):
        (self.folder / "out").write_text("old")
        (self.folder / "bad.ptx").write_text(PTX.replace("st.global", "st.globe"))
        (self.folder / "empty.ptx").write_text("")
        for arguments, cause in (
            (["bad.ptx"], r"bad\.ptx:5:\d+: .*globe"),
            (["empty.ptx"], "empty.ptx"),
            (["absent.ptx"], "absent.ptx: No such file"),
            (["."], "Is a directory"),
            (["in.ptx", "--target", "vax"], "no target is named 'vax'"),
            (["in.ptx", "--kernel", "third"], "no kernel third"),
            (["in.ptx", "--block", "64,64"], "at most 1024 threads"),
        ):
            self.assertRegex(self.zluda("compile", *arguments, "-o", "out", status=1).stderr, cause)
        self.assertEqual((self.folder / "out").read_text(), "old")
        self.assertIn("overwrite the input", self.zluda("compile", "in.ptx", "-o", "./in.ptx", status=1).stderr)
        self.assertIn("cannot write no/out", self.zluda("compile", "in.ptx", "-o", "no/out", status=1).stderr)


class Cache(Case):
    def test_it_is_shown_and_cleared(self):
        cache = {"CUDA_CACHE_PATH": str(self.folder)}
        self.zluda("run", PROGRAMS / "speaking", **cache)
        (self.folder / "zluda/mine.txt").write_text("kept")
        self.assertIn(": 1 entry,", self.zluda("cache", **cache).stdout)
        self.assertIn(": 0 entries", self.zluda("cache", "--clear", **cache).stdout)
        self.assertEqual(os.listdir(self.folder / "zluda"), ["mine.txt"])


class Selftest(Case):
    def test_the_report_holds_the_device_and_the_suites_verdict(self):
        command = self.copy_installation()
        for status, verdict in ((0, "passed"), (3, "FAILED, with exit status 3")):
            self.write_helper("zluda-conformance", f'echo "ran $1 on $ZLUDA_CPU_PATH"; exit {status}')
            arguments = ("selftest", "--cpu-path", "scalar", "-o", "report.txt")
            self.assertIn(verdict, self.zluda(*arguments, command=command, status=min(status, 1)).stdout)
            report = (self.folder / "report.txt").read_text()
            self.assertRegex(report, rf"(?s)device 0: .*ran \[quick\] on scalar.*self-test {verdict}")
        self.assertIn("cannot write", self.zluda("selftest", "-o", "no/report.txt", status=1).stderr)

    def test_the_suite_is_installed(self):
        suite = BUILD / "libexec/zluda/zluda-conformance"
        self.assertRegex(
            subprocess.run([suite, "--list-tags"], capture_output=True, text=True).stdout, r"\d+ +\[quick\]"
        )


class Library(Case):
    @not_sanitized("it needs that runtime and its C++ library")
    def test_it_exports_only_cudas_names_and_needs_only_the_c_library(self):
        driver = LIBRARIES / "libcuda.so.1"
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", "--just-symbols", driver], text=True).split()
        self.assertEqual((len(symbols), [name for name in symbols if not re.match("cu[A-Z]", name)]), (637, []))
        dynamic = subprocess.check_output(["readelf", "-d", driver], text=True, env=os.environ | {"LC_ALL": "C"})
        self.assertIn("soname: [libcuda.so.1]", dynamic)
        self.assertNotRegex(dynamic, r"stdc\+\+|LLVM|gcc_s|zstd")
        self.assertEqual((LIBRARIES / "libcuda.so").resolve(), driver.resolve())
