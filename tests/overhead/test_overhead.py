"""What the driver must not do when it starts, launches or waits. Nothing here is timed."""

import json

from harness import BUILD, RUN_ON, Case
from program import ADD, HEADER, Cuda, add, command_for

VENDORS = BUILD / "tests/survival/lib"
LAUNCHES = 200


def launch_steadily(vendor, launches):
    import json
    from collections import Counter
    from ctypes import CDLL, CFUNCTYPE, addressof, byref, c_char_p, c_int, c_size_t, c_void_p

    calls = Counter()
    watcher = CFUNCTYPE(None, c_char_p)(lambda name: calls.update([name.decode()]))
    CDLL(vendor).watch_calls(watcher)
    cuda, stream, words = Cuda(), c_void_p(), (c_int * 1000)()
    cuda.cuStreamCreate(byref(stream), 0)
    count_allocations = CDLL(None).count_allocations
    adding = ADD.replace(".reg .b32 %r<2>;", ".reg .b32 %r<3>; .reg .pred %p;").replace("%r1, 7;", "%r1, %r2;")
    adding = adding.replace("ld.param.u64", "ld.param.u32 %r2, [words+LAST]; ld.param.u64")
    adding = adding.replace("cells)", "cells, .param .align 4 .b8 words[BYTES])")
    trapping = adding.replace("ret;", "setp.lt.s32 %p, %r1, 0; @%p trap; ret;")
    kernels = {"plain": (adding, 1), "with a trap": (trapping, 1), "with large parameters": (adding, len(words))}

    def batch(function, queue):
        arguments = (c_void_p * 2)(addressof(cuda.cells), addressof(words))
        cuda.cuMemsetD8_v2(cuda.cells, 0, c_size_t(4))
        cuda.cuLaunchKernel(function, 1, 1, 1, 8, 1, 1, 0, queue, arguments, None)
        allocations, made = 0, Counter()
        for number in range(launches):
            words[0] = words[-1] = number
            calls.clear()
            count_allocations(cuda.raw.cuInit)
            cuda.cuLaunchKernel(function, 1, 1, 1, 8, 1, 1, 0, queue, arguments, None)
            allocations += count_allocations(cuda.raw.cuInit)
            made += calls
            # A device that fell ever further behind would need ever more memory.
            if number % 10 == 0:
                cuda.cuCtxSynchronize()
        words[0] = words[-1] = 0
        assert cuda.first_cell() == sum(range(launches))
        return {"allocations": allocations, "calls": made}

    results = {}
    for name, (text, count) in kernels.items():
        count_allocations(cuda.raw.cuInit)
        function = cuda.load(HEADER + text.replace("BYTES", str(4 * count)).replace("LAST", str(4 * count - 4)))
        assert count_allocations(cuda.raw.cuInit) > 0, "the counter is blind"
        for place, queue in {"the default stream": None, "a stream": stream}.items():
            batch(function, queue)
            results[f"{name}, in {place}"] = batch(function, queue)
    print(json.dumps(results))


def fall_idle():
    import time
    from ctypes import addressof, byref, c_void_p
    from pathlib import Path

    cuda, stream = Cuda(), c_void_p()
    cuda.cuStreamCreate(byref(stream), 0)
    function = cuda.load(HEADER + ADD)
    for queue in (None, stream):
        cuda.cuLaunchKernel(function, 4096, 1, 1, 32, 1, 1, 0, queue, (c_void_p * 1)(addressof(cuda.cells)), None)
    cuda.cuCtxSynchronize()
    own = Path("/proc/thread-self").resolve()

    def activity():
        threads = set(own.parent.iterdir()) - {own}
        lines = [line for thread in sorted(threads) for line in (thread / "status").read_text().splitlines()]
        return [line for line in lines if line.startswith(("Name", "State")) or "ctxt_switches" in line]

    # However slow the machine is, there comes a second in which no thread runs.
    for _ in range(100):
        before = activity()
        time.sleep(1)
        if activity() == before and all("sleeping" in line for line in before if line.startswith("State")):
            print(*before, sep="\n")
            return
    raise AssertionError(f"threads keep waking: {before}")


def add_and_list_libraries():
    add()
    with open("/proc/self/maps") as maps:
        print(maps.read())


def run_kernels(path, *names):
    from ctypes import byref, c_void_p

    cuda, module, function = Cuda(), c_void_p(), c_void_p()
    cuda.cuModuleLoad(byref(module), path.encode())
    for name in names:
        if code := cuda.raw.cuModuleGetFunction(byref(function), module, name.encode()):
            print("error", code)
            continue
        cuda.launch(function, threads=1)
        print(cuda.first_cell())


def large_module(variables, load):
    """Kernel kN gives N more than what `load` puts in %r. The text is too long to be checked when it is loaded."""
    kernel = """.visible .entry k{0}(.param .u64 cells) {{
        .reg .b32 %r; .reg .b64 %d;
        {1} add.u32 %r, %r, {0}; ld.param.u64 %d, [cells]; st.global.u32 [%d], %r; ret;
    }}"""
    return HEADER + variables + "\n".join(kernel.format(number, load) for number in range(2000))


class LargeModules(Case):
    def results(self, *names):
        scene = command_for(run_kernels, "module.ptx", *names)
        return self.zluda("run", "--", *scene, CUDA_CACHE_PATH=str(self.folder)).stdout.splitlines()

    def entries(self):
        return sorted((self.folder / "zluda").glob("*.entry"), key=lambda entry: (entry.stat().st_size, entry))

    def test_a_kernel_that_has_run_needs_no_index(self):
        module = self.folder / "module.ptx"
        module.write_text(large_module(".global .u32 base = 5000;", "ld.global.u32 %r, [base];"))
        self.assertEqual(self.results("k7", "k999"), ["5007", "5999"])
        *small, index = self.entries()
        index.unlink()
        self.assertEqual(self.results("k999", "absent", "k7"), ["5999", "error 500", "5007"])
        self.assertEqual(self.entries(), small)

        self.assertEqual(self.results("k8", "k7"), ["5008", "5007"])
        self.assertEqual(self.entries()[-1], index)
        module.write_text(module.read_text().replace("5000", "6000"))
        self.assertEqual(self.results("k7"), ["6007"])

    def test_any_entry_may_be_missing_and_addresses_are_not_saved(self):
        variables = ".global .u32 base[2] = {1, 5000}; .global .u64 pointer = generic(base) + 4;"
        (self.folder / "module.ptx").write_text(
            large_module(variables, "ld.global.u64 %d, [pointer]; ld.u32 %r, [%d];")
        )
        self.assertEqual(self.results("k7"), ["5007"])
        for entry in self.entries():
            entry.unlink()
            self.assertEqual(self.results("k7"), ["5007"])


class Overhead(Case):
    def steady_launches(self, device, library, behind, setting):
        scene = command_for(launch_steadily, str(VENDORS / library), LAUNCHES)
        preload = f"LD_PRELOAD={BUILD}/tests/overhead/libheap-counter.so"
        output = self.zluda(device, "env", setting, preload, *scene, command=RUN_ON, ZLUDA_TEST_VENDOR=behind).stdout
        results = json.loads(output)
        self.assertEqual({name: result["allocations"] for name, result in results.items()}, dict.fromkeys(results, 0))
        self.assertEqual(len(results), 6)
        return {name: result["calls"] for name, result in results.items()}

    def test_a_launch_on_hip_is_one_call(self):
        stand_in = str(BUILD / "tests/amd/lib/libamdhip64.so.7")
        for name, calls in self.steady_launches(
            "gfx1100", "libamdhip64.so.7", stand_in, f"ROCM_PATH={VENDORS.parent}"
        ).items():
            self.assertEqual(calls, {"hipModuleLaunchKernel": LAUNCHES}, name)

    def test_a_launch_on_level_zero_is_one_launch_with_its_argument_and_barrier(self):
        loader, search = "/usr/lib/x86_64-linux-gnu/libze_loader.so.1", f"LD_LIBRARY_PATH={VENDORS}:{BUILD}/lib/zluda"
        each = ["zeKernelSetArgumentValue", "zeCommandListAppendLaunchKernel", "zeCommandListAppendBarrier"]
        for name, calls in self.steady_launches("intel", "libze_loader.so.1", loader, search).items():
            if "large" in name:
                # An event tells when a page of parameters is free again.
                pages = calls.pop("zeEventHostReset")
                self.assertLess(pages, LAUNCHES / 20)
                self.assertEqual(calls.pop("zeEventQueryStatus"), pages)
                calls["zeCommandListAppendBarrier"] -= pages
            self.assertEqual(calls, dict.fromkeys(each, LAUNCHES), name)

    def test_no_thread_of_an_idle_driver_wakes(self):
        self.assertIn("zluda queue", self.zluda("run", "--", *command_for(fall_idle), ZLUDA_CPU_THREADS="4").stdout)

    def test_a_warm_start_has_no_compiler(self):
        command, starts = self.copy_installation(), self.folder / "starts"
        self.write_helper("zluda-compiler", f"echo >>'{starts}'; exec '{BUILD}/libexec/zluda/zluda-compiler'")
        cache = str(self.folder / "cache")
        for _ in ("cold", "warm"):
            output = self.zluda(
                "run", "--", *command_for(add_and_list_libraries), command=command, CUDA_CACHE_PATH=cache
            ).stdout
            self.assertRegex(output, r"(?s)^7\n.*libcuda\.so")
            self.assertNotRegex(output, "libLLVM|libclang")
            self.assertEqual(starts.read_text(), "\n")
