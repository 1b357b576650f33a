import shutil

from harness import PROGRAMS, Case

PROGRAM = PROGRAMS / "speaking"
TWO_KERNELS = """.version 8.0
.target sm_80
.address_size 64
.visible .entry fine() { ret; }
.visible .entry refused() { wgmma.fence.sync.aligned; ret; }
"""


class Precompile(Case):
    def cached(self, *arguments, cache="cache", **options):
        return self.zluda(*arguments, CUDA_CACHE_PATH=str(self.folder / cache), ZLUDA_LOG="compile", **options)

    def assert_warm(self, *arguments):
        log = self.cached(*arguments).stderr
        self.assertIn("found in the cache", log)
        self.assertNotIn("compiled", log)

    def test_a_folder_leaves_nothing_to_compile_and_can_be_resumed(self):
        (self.folder / "environment/bin").mkdir(parents=True)
        program = shutil.copy(PROGRAMS / "linked", self.folder / "environment/bin")
        self.assertIn("compiled kernel", self.cached("precompile", "--jobs", "2", "environment").stderr)
        self.assert_warm("precompile", "environment")
        self.assert_warm("run", program)

    def test_a_dump_gives_the_variants_that_were_used(self):
        self.cached("run", "--dump", "dump", PROGRAMS / "linked", cache="other")
        self.cached("precompile", "dump")
        self.assert_warm("run", PROGRAMS / "linked")

    def test_a_kernel_that_fails_does_not_stop_the_others(self):
        (self.folder / "two.ptx").write_text(TWO_KERNELS)
        result = self.cached("precompile", "two.ptx", status=1)
        self.assertIn("wgmma", result.stderr)
        self.assertIn("1 kernel for", result.stdout)
        self.assert_warm("precompile", "--kernel", "fi?e", "two.ptx")

    def test_what_cannot_be_done_is_named(self):
        self.assertIn("absent cannot be read", self.cached("precompile", "absent", status=1).stderr)
        self.assertIn("has no PTX", self.cached("precompile", PROGRAMS / "machine-code-only", status=1).stderr)
        self.assertIn("no cache", self.cached("precompile", PROGRAM, status=1, CUDA_CACHE_DISABLE="1").stderr)

    def test_pytorch_without_ptx_is_told_which_build_to_install(self):
        library = shutil.copy(PROGRAMS / "machine-code-only", self.folder / "libtorch_cuda.so")
        self.assertIn("conda-forge", self.cached("precompile", library, status=1).stderr)
        self.assertIn("conda-forge", self.zluda("check", library, status=1).stdout)
