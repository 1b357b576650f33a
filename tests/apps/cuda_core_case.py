import numpy as np
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch

SOURCE = 'extern "C" __global__ void squares(int* out) { out[threadIdx.x] = threadIdx.x * threadIdx.x; }'

device = Device()
device.set_current()
stream = device.create_stream()
kernel = Program(SOURCE, "c++", ProgramOptions(arch=f"sm_{device.arch}")).compile("cubin").get_kernel("squares")
memory = device.allocate(20, stream=stream)
launch(stream, LaunchConfig(grid=1, block=5), kernel, memory)
stream.sync()
result = np.zeros(5, np.int32)
assert driver.cuMemcpyDtoH(result, int(memory.handle), result.nbytes) == (driver.CUresult.CUDA_SUCCESS,)
assert result.tolist() == [0, 1, 4, 9, 16]
