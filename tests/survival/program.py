"""The driver API for the small programs that the tests run, each in a process of its own."""

import inspect
import subprocess
import sys
import textwrap
from ctypes import CDLL, addressof, byref, c_int, c_size_t, c_uint64, c_void_p

HEADER = ".version 8.0\n.target sm_80\n.address_size 64\n"
ADD = """// Adds to the cell of each thread.
.visible .entry k(.param .u64 cells) {
    .reg .b32 %r<2>; .reg .b64 %d<2>;
    ld.param.u64 %d0, [cells]; mov.u32 %r0, %tid.x; // its number
    mad.wide.u32 %d1, %r0, 4, %d0;
    ld.global.u32 %r1, [%d1]; add.u32 %r1, %r1, 7; st.global.u32 [%d1], %r1;
    ret;
}
"""


def source_of(scene, *arguments):
    """A program that calls the function, with this module's names at hand."""
    return f"from program import *\n{textwrap.dedent(inspect.getsource(scene))}\n{scene.__name__}(*{arguments!r})"


def command_for(scene, *arguments):
    return [sys.executable, "-B", "-c", source_of(scene, *arguments)]


def start(command, **options):
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options)


class Failure(Exception):
    def __init__(self, name, code):
        super().__init__(f"{name} gave {code}")
        self.code = code


class Cuda:
    """Its cu* methods raise Failure. Those of `raw` return their codes."""

    def __init__(self, opens=True):
        self.raw = CDLL("libcuda.so.1")
        self.context, self.cells = c_void_p(), c_uint64()
        if opens:
            self.open()

    def __getattr__(self, name):
        def call(*arguments):
            if code := getattr(self.raw, name)(*arguments):
                raise Failure(name, code)

        return call

    def open(self):
        self.cuInit(0)
        self.cuCtxCreate_v2(byref(self.context), 0, 0)
        self.cuMemAlloc_v2(byref(self.cells), c_size_t(4096))
        self.cuMemsetD8_v2(self.cells, 0, c_size_t(4096))

    def load(self, text):
        self.module, function = c_void_p(), c_void_p()
        self.cuModuleLoadData(byref(self.module), text if isinstance(text, bytes) else text.encode())
        self.cuModuleGetFunction(byref(function), self.module, b"k")
        return function

    def launch(self, function, argument=None, threads=8, stream=None):
        argument = self.cells if argument is None else c_uint64(argument)
        self.cuLaunchKernel(function, 1, 1, 1, threads, 1, 1, 0, stream, (c_void_p * 1)(addressof(argument)), None)

    def first_cell(self):
        cell = c_int()
        self.cuMemcpyDtoH_v2(byref(cell), self.cells, c_size_t(4))
        return cell.value

    def outcome(self, text=HEADER + ADD, **options):
        """Runs the kernel `k`, and gives the first cell or the error."""
        try:
            self.launch(self.load(text), **options)
            self.cuCtxSynchronize()
            return self.first_cell()
        except Failure as failure:
            return f"error {failure.code}"


def add():
    print(Cuda().outcome())
