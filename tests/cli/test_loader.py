import os
import sys

from harness import BUILD, LIBRARIES, PROGRAMS, SANITIZER, Case

STAND_INS = BUILD / "tests/cli"


class Loader(Case):
    def python(self, code, launcher=True):
        command = (sys.executable, "-c", f"from ctypes import *\n{code}")
        return self.zluda("run", *command).stdout if launcher else self.zluda(*command, command="env").stdout

    def test_our_driver_wins_over_a_path_and_over_rpath(self):
        for library, function in (("libcuda.so.1", "cuDriverGetVersion"), ("libasking.so", "ask_version")):
            code = f"v = c_int(); CDLL('{STAND_INS / library}').{function}(byref(v)); print(v.value)"
            self.assertEqual((self.python(code, launcher=False), self.python(code)), ("1\n", "13050\n"))
        code = "v = c_int(); CDLL('/no/such/libcuda.so').cuDriverGetVersion(byref(v)); print(v.value)"
        self.assertEqual(self.python(code), "13050\n")

    def test_compilers_are_asked_to_keep_their_ptx(self):
        for function in ("nvrtcCompileProgram", "__nvJitLinkCreate_13_0"):
            for given, seen in (([], "-lineinfo"), ([b"-a", b"-b"], "-a -b -lineinfo"), ([b"-G"], "-G")):
                options = f"{len(given)}, (c_char_p * {len(given)})(*{given})"
                code = f"CDLL('{STAND_INS}/libnvrtc.so')['{function}'](byref(c_void_p()), {options})"
                self.assertEqual(self.python(code).strip(), seen)

    def test_a_compilation_that_gives_no_cubin_is_left_alone(self):
        code = f"CDLL('{STAND_INS}/libnvrtc.so').nvrtcCompileProgram(None, 1, (c_char_p * 1)(b'-arch=compute_80'))"
        self.assertEqual(self.python(code).strip(), "-arch=compute_80")

    def test_the_shim_is_reached_through_an_address_and_after_many_reloads(self):
        self.assertEqual(self.python(f"CDLL('{STAND_INS}/libcompiling.so').compile()").strip(), "-lineinfo")
        code = f"""import _ctypes
for _ in range(600):
    library = CDLL('{STAND_INS}/libnvrtc.so')
    library.nvrtcCompileProgram(None, 0, None)
    _ctypes.dlclose(library._handle)"""
        self.assertEqual(self.python(code).split(), ["-lineinfo"] * 600)

    def test_an_nvcc_under_the_command_keeps_ptx_in_machine_code(self):
        (self.folder / "k.cu").write_text('extern "C" __global__ void k(int* p) { *p = 1; }')
        # nvcc crashes if a sanitizer is preloaded.
        nvcc = "env", "-u", "LD_PRELOAD", os.environ["NVCC"]
        self.zluda("run", *nvcc, "-cubin", "-arch=sm_80", "k.cu", "-o", "k.cubin")
        self.assertIn("yes (1 kernel in", self.zluda("check", "k.cubin").stdout)

    def test_libraries_with_static_thread_local_storage_load(self):
        # As much as jemalloc has, and as GCC's ThreadSanitizer.
        for name, size in ("libroomy.so", 2700), ("libtsan.so.2", 800_000):
            source = f'__thread char room[{size}] __attribute__((tls_model("initial-exec")));'
            (self.folder / "room.c").write_text(source + "char* find(void) { return room; }")
            self.zluda("-shared", "-fPIC", "room.c", "-o", name, command="gcc")
            self.zluda("run", "true", LD_PRELOAD=str(self.folder / name))

    def test_the_users_preload_stays(self):
        preload = str(LIBRARIES / "libnvidia-ml.so.1")
        seen = self.zluda("run", "printenv", "LD_PRELOAD", LD_PRELOAD=preload).stdout
        self.assertEqual(seen, f"{SANITIZER} {preload}\n".lstrip())
        self.assertIn("hello", self.zluda("run", "sh", "-c", '"$0"', PROGRAMS / "speaking", LD_PRELOAD=preload).stdout)
