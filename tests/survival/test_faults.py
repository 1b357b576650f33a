"""A kernel's fault is an error of its context, and the program's own faults stay the program's."""

import signal

from harness import BUILD, Case
from program import ADD, HEADER, Cuda, command_for

START = ".visible .entry k(.param .u64 p) { .reg .b64 %d<2>; .reg .b32 %r<5>; .reg .pred %p; ld.param.u64 %d0, [p];"
STORE = START + "st.global.u32 [%d0], 1; }"
FAULTS = {
    "a null pointer": (STORE, 0, 700),
    "an impossible address": (STORE, 0x7123 << 48, 700),
    "an impossible address of a vector": (START + "st.global.v4.u32 [%d0], {1, 2, 3, 4}; }", 0x7123 << 48, 700),
    "a trap": (START + "trap; }", None, 719),
    "endless recursion": (
        ".func f(.param .u64 p) { .reg .b64 %d; ld.param.u64 %d, [p]; call f, (%d); st.global.u32 [%d], 1; }"
        + START
        + "call f, (%d0); }",
        None,
        714,
    ),
    "barriers that never complete": (START + "mov.u32 %r0, %warpid; bar.sync %r0, 64; }", None, 719),
    "barriers for all, with different numbers": (START + "mov.u32 %r0, %warpid; bar.sync %r0; }", None, 719),
}


def fault(text, argument):
    cuda = Cuda()
    first = cuda.outcome(HEADER + text, argument=argument, threads=64)
    again = cuda.outcome()
    cuda.raw.cuCtxDestroy_v2(cuda.context)
    print(first, again, Cuda().outcome())


def callbacks(text, argument):
    from ctypes import CFUNCTYPE, c_int, c_void_p

    cuda, seen = Cuda(), []
    callback = CFUNCTYPE(None, c_void_p, c_int, c_void_p)(lambda stream, status, data: seen.append(status))
    function = CFUNCTYPE(None, c_void_p)(lambda data: seen.append("a host function ran"))
    cuda.launch(cuda.load(HEADER + text), argument, threads=64)
    cuda.cuLaunchHostFunc(None, function, None)
    cuda.cuStreamAddCallback(None, callback, None, 0)
    print(cuda.raw.cuCtxSynchronize(), *seen)


def own_handler(when):
    import ctypes
    import faulthandler

    if when == "before":
        faulthandler.enable()
    cuda = Cuda()
    cuda.outcome()
    faulthandler.enable()
    store = ".visible .entry k() { .reg .b64 %d; mov.u64 %d, 64; st.global.u32 [%d], 1; }"
    print(cuda.outcome(HEADER + store), flush=True)
    ctypes.string_at(8)


def handlers_without_alternate_stack(store):
    import ctypes
    import faulthandler
    import mmap
    import signal
    import tempfile

    libc, flags = ctypes.CDLL(None), []

    @ctypes.CFUNCTYPE(None, ctypes.c_int)
    def handler(number):
        stack = (ctypes.c_int * 6)()
        libc.sigaltstack(None, stack)
        flags.append(stack[2])

    faulthandler.enable()  # gives this thread an alternate stack
    numbers = signal.SIGFPE, signal.SIGILL, signal.SIGBUS
    for number in numbers:
        libc.signal(number, handler)
    with tempfile.TemporaryFile() as file:
        file.truncate(4096)
        page = ctypes.c_char.from_buffer(mmap.mmap(file.fileno(), 4096))
        file.truncate(0)
        print(Cuda().outcome(HEADER + store, argument=ctypes.addressof(page)))
    for number in numbers:
        signal.raise_signal(number)
    print(*flags)


def rounding_mode(text):
    import ctypes

    library, downward = ctypes.CDLL("libm.so.6"), 0x400
    library.fesetround(downward)
    print(hex(Cuda().outcome(HEADER + text)), library.fegetround() == downward)


def outcome(text):
    print(Cuda().outcome(HEADER + text))


def unload():
    import _ctypes

    cuda = Cuda()
    cuda.launch(cuda.load(HEADER + ADD))
    _ctypes.dlclose(cuda.raw._handle)
    again = Cuda(opens=False)
    again.cells = cuda.cells
    print(again.first_cell(), again.outcome())


def fork():
    import os
    import sys

    cuda = Cuda()
    cuda.launch(cuda.load(HEADER + ADD))
    if os.fork() == 0:
        sys.exit(cuda.raw.cuCtxSynchronize())
    print(os.waitstatus_to_exitcode(os.wait()[1]), cuda.outcome())


class Faults(Case):
    def test_each_is_sticky_and_names_its_kernel(self):
        for path in "vector", "scalar":
            for name, (text, argument, code) in FAULTS.items():
                with self.subTest(name, path=path):
                    result = self.zluda("run", "--cpu-path", path, *command_for(fault, text, argument))
                    self.assertEqual(result.stdout, f"error {code} error {code} 7\n")
                    self.assertRegex(result.stderr, r"kernel k\b")

    def test_each_reaches_a_callback_and_stops_a_host_function(self):
        for name, (text, argument, code) in FAULTS.items():
            with self.subTest(name):
                self.assertEqual(self.zluda("run", *command_for(callbacks, text, argument)).stdout, f"{code} {code}\n")

    def test_a_misaligned_vector_is_an_error_of_its_own(self):
        copy = (
            START + "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%d0]; st.global.v4.u32 [%d0+20], {%r0, %r1, %r2, %r3}; }"
        )
        result = self.zluda("run", "--cpu-path", "scalar", *command_for(fault, copy, None))
        self.assertEqual(result.stdout, "error 716 error 716 7\n")

    def test_integer_division_does_not_fault(self):
        divisions = """ld.global.u32 %r0, [%d0]; div.u32 %r1, 5, %r0; rem.s32 %r2, 5, %r0; not.b32 %r3, %r0;
            div.s32 %r3, -2147483648, %r3; st.global.v4.u32 [%d0+16], {%r0, %r1, %r2, %r3}; st.global.u32 [%d0], 0; }"""
        for path in "vector", "scalar":
            self.assertEqual(
                self.zluda("run", "--cpu-path", path, *command_for(outcome, START + divisions)).stdout, "0\n"
            )

    def test_the_programs_handler_gets_only_the_programs_faults(self):
        for when in "before", "after":
            with self.subTest(when):
                result = self.zluda("run", *command_for(own_handler, when), status=-signal.SIGSEGV)
                self.assertEqual(result.stdout, "error 700\n")
                self.assertEqual(result.stderr.count("Fatal Python error"), 1)

    def test_the_programs_handlers_stay_on_the_ordinary_stack(self):
        result = self.zluda("run", *command_for(handlers_without_alternate_stack, STORE))
        self.assertEqual(result.stdout, "error 700\n0 0 0\n")

    def test_the_programs_rounding_mode_is_its_own(self):
        third = """ld.global.u32 %r0, [%d0+64]; add.u32 %r0, %r0, 0x40400000; div.rn.f32 %r1, 0f3F800000, %r0;
            st.global.u32 [%d0], %r1; }"""
        self.assertEqual(self.zluda("run", *command_for(rounding_mode, START + third)).stdout, "0x3eaaaaab True\n")

    def test_exit_does_not_wait_for_an_endless_kernel(self):
        result = self.zluda("run", "timeout", "-s", "KILL", "300", BUILD / "tests/survival/endless", status=5)
        self.assertEqual(result.stdout, "leaving\n")

    def test_closing_the_library_with_work_in_flight(self):
        self.assertEqual(self.zluda("run", *command_for(unload)).stdout, "7 14\n")

    def test_a_forked_child_gets_an_error_and_exits(self):
        self.assertEqual(self.zluda("run", *command_for(fork)).stdout, "3 14\n")
