import pynvml

pynvml.nvmlInit()
device = pynvml.nvmlDeviceGetHandleByIndex(0)
memory = pynvml.nvmlDeviceGetMemoryInfo(device, pynvml.nvmlMemory_v2)
assert 0 < memory.free <= memory.total == pynvml.nvmlDeviceGetMemoryInfo(device).total
assert pynvml.nvmlDeviceGetCudaComputeCapability(device) == (8, 0)
same = pynvml.nvmlDeviceGetHandleByPciBusId(pynvml.nvmlDeviceGetPciInfo(device).busId)
assert pynvml.nvmlDeviceGetUUID(same) == pynvml.nvmlDeviceGetUUID(device)
pynvml.nvmlShutdown()
