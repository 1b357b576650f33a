"""A program on the driver API, for the dumper to watch: client.py SCENE."""

import os
import sys
from ctypes import CDLL, addressof, byref, c_size_t, c_uint64, c_void_p

PTX = b"""\
.version 8.0
.target sm_90a
.address_size 64
.global .align 4 .f32 step = 0f3F800000;
// Adds `step` to the floats that a table points to, and leaves the address of the last in the table.
.entry advance(.param .u64 table) {
    .reg .b64 %d<3>; .reg .f32 %f<2>; .reg .b32 %r;
    ld.param.u64 %d0, [table]; ld.global.u64 %d1, [%d0]; mov.u32 %r, %tid.x;
    mad.wide.u32 %d2, %r, 4, %d1;
    ld.global.f32 %f0, [%d2]; ld.global.f32 %f1, [step]; add.f32 %f0, %f0, %f1; st.global.f32 [%d2], %f0;
    add.u64 %d1, %d1, 28; st.global.u64 [%d0 + 8], %d1;
}
.entry idle(.param .u64 unused) { ret; }
.entry exotic(.param .u64 unused) { wgmma.fence.sync.aligned; }
"""

cuda = CDLL("libcuda.so.1")
context, module, table, floats = c_void_p(), c_void_p(), c_uint64(), c_uint64()
cuda.cuInit(0)
cuda.cuCtxCreate_v2(byref(context), 0, 0)
cuda.cuModuleLoadData(byref(module), PTX)
cuda.cuMemAlloc_v2(byref(table), c_size_t(16))
cuda.cuMemAlloc_v2(byref(floats), c_size_t(32))
cuda.cuMemsetD8_v2(floats, 0, c_size_t(32))
cuda.cuMemcpyHtoD_v2(table, (c_uint64 * 2)(floats.value, 0), c_size_t(16))


def launch(name, stream=None):
    function = c_void_p()
    cuda.cuModuleGetFunction(byref(function), module, name)
    return cuda.cuLaunchKernel(function, 1, 1, 1, 8, 1, 1, 0, stream, (c_void_p * 1)(addressof(table)), None)


match sys.argv[1]:
    case "work":
        assert [launch(name) for name in (b"advance", b"idle", b"advance")] == [0, 0, 0]
    case "missing":
        for _ in range(3):
            cuda.cuMulticastCreate(None, None)
        launch(b"exotic")
        launch(b'no "such"\x1b\xff\n')
    case "graph":
        stream, graph = c_void_p(), c_void_p()
        cuda.cuStreamCreate(byref(stream), 0)
        cuda.cuStreamBeginCapture_v2(stream, 0)
        launch(b"exotic", stream)
        cuda.cuStreamEndCapture(stream, byref(graph))
        cuda.cuGraphInstantiateWithFlags(byref(c_void_p()), graph, c_uint64(0))
    case "negative":
        cuda.cuMemsetD32_v2(table, -1, c_size_t(4))
        assert launch(b"idle") == 0
    case "crash":
        cuda.cuDeviceGetName(c_void_p(8), 100, 0)
    case "fork":
        if os.fork() == 0:
            cuda.cuCtxSynchronize()
            os._exit(0)
        os.wait()
    case "long":
        for _ in range(20000):
            cuda.cuCtxGetCurrent(byref(context))
print("done")
