"""The compiler process, the cache and memory let the program down."""

import os

from harness import BUILD, ZLUDA, Case, not_sanitized
from program import ADD, HEADER, Cuda, add, command_for, start

COMPILER = BUILD / "libexec/zluda/zluda-compiler"


def twice():
    cuda = Cuda()
    print(cuda.outcome(), cuda.outcome())


def kill_idle_compiler(pid_file):
    import os
    import pathlib

    cuda = Cuda()
    first = cuda.outcome()
    os.kill(int(pathlib.Path(pid_file).read_text()), 9)
    print(first, cuda.outcome(HEADER + ADD.replace("7", "1")))


def under_file_size_limit():
    import resource
    import signal

    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    cuda = Cuda()
    cuda.outcome()
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    print(cuda.outcome(HEADER + ADD.replace("7", "1")))


def bound_by_permissions():
    """Root gives up CAP_DAC_OVERRIDE, with which it writes anywhere."""
    from ctypes import CDLL, c_uint32

    libc, header, capabilities = CDLL(None), (c_uint32 * 2)(0x20080522, 0), (c_uint32 * 6)()
    assert libc.capget(header, capabilities) == 0
    if capabilities[0] & 2:
        capabilities[0] &= ~2
        assert libc.capset(header, capabilities) == 0
    add()


def exhaust_device():
    from ctypes import byref, c_size_t, c_uint64

    cuda, held = Cuda(), []
    while not (code := cuda.raw.cuMemAlloc_v2(byref(address := c_uint64()), c_size_t(8 << 20))):
        held.append(address)
    cuda.cuMemFree_v2(held[0])
    print(code, len(held), cuda.outcome())


def exhaust_host():
    import pathlib
    import resource
    from ctypes import byref, c_void_p

    cuda, stream = Cuda(), c_void_p()
    function = cuda.load(HEADER + ADD)
    cuda.launch(function)
    cuda.cuCtxSynchronize()
    large, module = (HEADER + ADD + " " * (256 << 20)).encode(), c_void_p()
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[0])
    _, most = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize(), most))
    loading = cuda.raw.cuModuleLoadData(byref(module), large)
    try:
        cuda.cuStreamCreate(byref(stream), 1)
        cuda.launch(function, stream=stream)
        cuda.cuCtxSynchronize()
        launching = 0
    except Exception as failure:
        launching = failure.code
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    print(loading, launching in (0, 2), Cuda().outcome())


def churn(launches, modules):
    import os
    import pathlib
    from ctypes import addressof, c_void_p

    cuda = Cuda()
    function, parameters = cuda.load(HEADER + ADD), (c_void_p * 1)(addressof(cuda.cells))

    def work(share):
        for count in range(launches // share):
            cuda.raw.cuLaunchKernel(function, 1, 1, 1, 8, 1, 1, 0, None, parameters, None)
            if count % 1000 == 0:
                cuda.cuCtxSynchronize()
        for _ in range(modules // share):
            cuda.launch(cuda.load(HEADER + ADD))
            cuda.cuModuleUnload(cuda.module)
        cuda.cuCtxSynchronize()
        own = pathlib.Path("/proc/self")
        resident = int((own / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") >> 10
        return [resident, (own / "maps").read_text().count("\n"), *(len(os.listdir(own / n)) for n in ("task", "fd"))]

    before, after = work(5), work(1)
    assert cuda.first_cell() == 7 * (launches + modules) * 6 // 5
    print(*(late - early for early, late in zip(before, after, strict=True)))


class Compiler(Case):
    def run_with(self, first_time, command=None, **variables):
        """The compiler does `first_time` when it is first started, and its job after that."""
        zluda = self.copy_installation()
        mark = self.folder / "started"
        script = f"[ -e '{mark}' ] || {{ echo $$ >'{mark}'; {first_time}; }}\nexec '{COMPILER}'"
        self.write_helper("zluda-compiler", script)
        return self.zluda("run", *(command or command_for(twice)), command=zluda, CUDA_CACHE_DISABLE="1", **variables)

    def test_it_crashes(self):
        result = self.run_with("echo its last words >&2; kill -SEGV $$")
        self.assertRegex(result.stdout, r"^error \d+ 7\n")
        self.assertRegex(result.stderr, "the compiler ended while it worked on kernel k.*its last words")

    def test_it_hangs(self):
        result = self.run_with("exec sleep 900", command_for(add), ZLUDA_COMPILE_TIMEOUT="2")
        self.assertRegex(result.stdout, r"^error \d+\n")
        self.assertRegex(result.stderr, "has not finished kernel k.* in 2 s.*ZLUDA_COMPILE_TIMEOUT")

    def test_it_talks_nonsense(self):
        result = self.run_with(r"printf '\003\0\0\0\0\0\0\0abc'; exec cat >/dev/null 3>&1")
        self.assertRegex(result.stdout, r"^error \d+ 7\n")

    def test_it_is_killed_between_jobs(self):
        self.assertEqual(
            self.run_with(":", command_for(kill_idle_compiler, str(self.folder / "started"))).stdout, "7 8\n"
        )

    def test_it_is_missing(self):
        result = self.zluda("run", *command_for(add), command=self.copy_installation())
        self.assertRegex(result.stdout, r"^error \d+\n")
        self.assertIn("the installation is incomplete", result.stderr)


class Cache(Case):
    def setUp(self):
        super().setUp()
        self.parent = self.folder / "caché de prueba"
        self.cache = self.parent / "zluda"

    def add(self, scene=add, result="7\n", **variables):
        variables = {"CUDA_CACHE_PATH": str(self.parent), "ZLUDA_LOG": "compile"} | variables
        finished = self.zluda("run", *command_for(scene), **variables)
        self.assertEqual(finished.stdout, result)
        return finished.stderr

    def test_it_is_private(self):
        self.addCleanup(os.umask, os.umask(0))
        self.add()
        self.assertEqual([path.stat().st_mode & 0o777 for path in (self.cache, *self.cache.iterdir())], [0o700, 0o600])

    def test_a_folder_that_others_can_write_to_is_refused(self):
        self.add()
        self.cache.chmod(0o777)
        said = self.add()
        self.assertRegex(said, "(?s)other users can write to.*compiled kernel k")
        self.assertIn("other users", self.zluda("cache", status=1, CUDA_CACHE_PATH=str(self.parent)).stderr)

    def test_a_bad_entry_is_replaced(self):
        self.add()
        (entry,) = self.cache.iterdir()
        whole = entry.read_bytes()
        for name, spoil in {
            "open to others": lambda: entry.chmod(0o666),
            "empty": lambda: entry.write_bytes(b""),
            "cut": lambda: entry.write_bytes(whole[:-1]),
            "changed": lambda: entry.write_bytes(whole[:100] + bytes(100) + whole[200:]),
            "a pipe": lambda: (entry.unlink(), os.mkfifo(entry)),
        }.items():
            with self.subTest(name):
                spoil()
                self.assertIn("compiled kernel k", self.add())
                self.assertIn("found in the cache", self.add())

    def test_a_read_only_folder_is_still_read(self):
        self.add()
        self.cache.chmod(0o500)
        self.assertIn("found in the cache", self.add(bound_by_permissions))
        self.assertIn("compiled again next time", self.add(bound_by_permissions, ZLUDA_CPU_PATH="scalar"))

    def test_it_cannot_be_created(self):
        self.parent.write_text("a file")
        self.assertEqual(self.add(twice, "7 14\n").count("compiled again next time"), 1)

    def test_it_is_full(self):
        self.assertIn("compiled again next time", self.add(under_file_size_limit, "8\n"))
        self.assertEqual(len(list(self.cache.iterdir())), 1)

    def test_there_is_no_home(self):
        self.assertNotIn("next time", self.add(CUDA_CACHE_PATH="", XDG_CACHE_HOME="", HOME=""))

    def test_eight_processes_share_one_that_is_too_small(self):
        def vary(first):
            cuda = Cuda()
            print([cuda.outcome(HEADER + ADD.replace("7", str((first + step) % 4))) for step in range(4)][-1])

        variables = os.environ | {"CUDA_CACHE_PATH": str(self.parent), "CUDA_CACHE_MAXSIZE": "8K"}
        processes = [start([ZLUDA, "run", *command_for(vary, first)], env=variables) for first in range(8)]
        self.assertEqual([process.communicate()[0] for process in processes], ["6\n"] * 8)

    def test_it_is_trimmed(self):
        self.add()
        (old,) = self.cache.iterdir()
        os.utime(old, (0, 0))
        self.add(ZLUDA_CPU_PATH="scalar")
        (new,) = set(self.cache.iterdir()) - {old}
        self.zluda("cache", "--trim", str(new.stat().st_size), CUDA_CACHE_PATH=str(self.parent))
        self.assertEqual(list(self.cache.iterdir()), [new])
        self.assertIn("--trim is 'some'", self.zluda("cache", "--trim", "some", status=1).stderr)


class Memory(Case):
    def test_the_device_runs_out(self):
        self.assertEqual(self.zluda("run", "--cpu-memory", "64M", *command_for(exhaust_device)).stdout, "2 7 7\n")

    @not_sanitized("memory is reserved at the start")
    def test_the_process_runs_out(self):
        self.assertEqual(self.zluda("run", *command_for(exhaust_host)).stdout, "2 True 7\n")

    @not_sanitized("freed memory is held back")
    def test_a_million_launches_and_ten_thousand_modules_leave_nothing(self):
        result = self.zluda("run", "--cpu-threads", "1", *command_for(churn, 1_000_000, 10_000))
        kibibytes, mappings, threads, descriptors = map(int, result.stdout.split())
        print(f"growth: {kibibytes} KiB, {mappings} mappings, {threads} threads, {descriptors} descriptors")
        # A compiler for the busy kernel, and the allocator's own reserves, may come late.
        self.assertLess(kibibytes, 8192)
        self.assertLessEqual(mappings, 16)
        self.assertLessEqual(threads, 0)
        self.assertLessEqual(descriptors, 4)
