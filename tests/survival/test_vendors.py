"""Each call to a vendor's library fails in turn. The program gets an error or the right result, and can go on."""

from harness import BUILD, RUN_ON, Case
from program import ADD, HEADER, Cuda, Failure, command_for

FAILING = BUILD / "tests/survival/lib"


def fail_each_call(library, codes):
    import itertools
    import os
    import sys
    from ctypes import CDLL, byref, c_char_p, c_float, c_int, c_size_t, c_void_p

    fail_call, function_names = CDLL(library).fail_call, CDLL(library).function_names
    fail_call.restype = function_names.restype = c_char_p

    def work():
        cuda = Cuda(opens=False)
        stream, start, end, pinned, values = c_void_p(), c_void_p(), c_void_p(), c_void_p(), (c_int * 8)(*range(1, 9))
        try:
            cuda.open()
            cuda.cuStreamCreate(byref(stream), 0)
            cuda.cuEventCreate(byref(start), 0)
            cuda.cuEventCreate(byref(end), 0)
            cuda.cuMemAllocHost_v2(byref(pinned), c_size_t(32))
            cuda.cuEventRecord(start, stream)
            cuda.cuMemcpyHtoDAsync_v2(cuda.cells, values, c_size_t(32), stream)
            cuda.launch(cuda.load(HEADER + ADD), stream=stream)
            cuda.cuEventRecord(end, stream)
            cuda.cuStreamWaitEvent(None, end, 0)
            cuda.cuMemcpyDtoHAsync_v2(pinned, cuda.cells, c_size_t(32), None)
            cuda.cuCtxSynchronize()
            cuda.cuEventElapsedTime(byref(c_float()), start, end)
            assert list((c_int * 8).from_address(pinned.value)) == list(range(8, 16)), "a wrong result, in silence"
            cuda.cuModuleUnload(cuda.module)
            cuda.cuMemFree_v2(cuda.cells)
            return True
        except Failure:
            return False
        finally:
            if cuda.context:
                cuda.raw.cuCtxDestroy_v2(cuda.context)

    # A process starts the driver once, so those calls fail in children.
    for number in itertools.count(1):
        if os.fork() == 0:
            fail_call(number, codes[0], None)
            code = Cuda(opens=False).raw.cuInit(0)
            if not (name := fail_call(0, 0, None)):
                os._exit(3 if code == 0 else 1)
            print(name.decode(), flush=True)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.wait()[1])
        if status == 3:
            break
        assert status == 0, f"call {number} of the start"
    assert work()
    # How often events are asked and reused depends on timing, so each function has a count of its own.
    turns, functions = itertools.cycle(codes), function_names().split()
    for function in functions:
        for number in itertools.count(1):
            print(f"call {number} of {function.decode()}", file=sys.stderr, flush=True)
            fail_call(number, next(turns), function)
            succeeded = work()
            if not fail_call(0, 0, None):
                break
            print(function.decode(), flush=True)
        assert succeeded


class Vendors(Case):
    def failed_calls(self, device, library, behind, codes, setting):
        scene = command_for(fail_each_call, str(FAILING / library), codes)
        return set(self.zluda(device, "env", setting, *scene, command=RUN_ON, ZLUDA_TEST_VENDOR=behind).stdout.split())

    def test_hip(self):
        stand_in = str(BUILD / "tests/amd/lib/libamdhip64.so.7")
        out_of_memory, unknown = 2, 999
        calls = self.failed_calls(
            "gfx1100", "libamdhip64.so.7", stand_in, [out_of_memory, unknown], f"ROCM_PATH={FAILING.parent}"
        )
        print(len(calls), "functions have failed")
        self.assertLessEqual({"hipInit", "hipMalloc", "hipModuleLoadData", "hipModuleLaunchKernel", "hipFree"}, calls)

    def test_level_zero(self):
        loader = "/usr/lib/x86_64-linux-gnu/libze_loader.so.1"
        out_of_memory, unknown = 0x70000003, 0x7FFFFFFE
        search = f"LD_LIBRARY_PATH={FAILING}:{BUILD}/lib/zluda"
        calls = self.failed_calls("intel", "libze_loader.so.1", loader, [out_of_memory, unknown], search)
        print(len(calls), "functions have failed")
        self.assertLessEqual({"zeInit", "zeMemAllocDevice", "zeModuleCreate", "zeCommandListAppendLaunchKernel"}, calls)
