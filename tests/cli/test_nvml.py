import os
from ctypes import CDLL, byref, c_char_p, c_int, c_uint, c_uint64, c_void_p, create_string_buffer
from unittest import TestCase, mock

from harness import LIBRARIES

SUCCESS, UNINITIALIZED, INVALID_ARGUMENT, NOT_SUPPORTED, NOT_FOUND, INSUFFICIENT_SIZE = 0, 1, 2, 3, 6, 7
SETTINGS = {"ZLUDA_CPU_DEVICES": "2", "ZLUDA_CPU_THREADS": "2", "ZLUDA_CPU_MEMORY": "1G"}


class Management(TestCase):
    def test_it_agrees_with_the_driver(self):
        self.enterContext(mock.patch.dict(os.environ, SETTINGS))
        nvml, cuda = CDLL(str(LIBRARIES / "libnvidia-ml.so.1")), CDLL(str(LIBRARIES / "libcuda.so.1"))
        number, device, same = c_uint(), c_void_p(), c_void_p()
        self.assertEqual(nvml.nvmlDeviceGetCount_v2(byref(number)), UNINITIALIZED)
        self.assertEqual((nvml.nvmlInit_v2(), cuda.cuInit(0)), (SUCCESS, SUCCESS))
        self.assertEqual((nvml.nvmlDeviceGetCount_v2(byref(number)), number.value), (SUCCESS, 2))
        self.assertEqual(nvml.nvmlDeviceGetHandleByIndex_v2(2, byref(device)), INVALID_ARGUMENT)
        self.assertEqual(nvml.nvmlDeviceGetHandleByIndex_v2(1, byref(device)), SUCCESS)

        ours, drivers = create_string_buffer(96), create_string_buffer(96)
        self.assertEqual(nvml.nvmlDeviceGetName(device, ours, 2), INSUFFICIENT_SIZE)
        nvml.nvmlDeviceGetName(device, ours, 96)
        cuda.cuDeviceGetName(drivers, 96, 1)
        self.assertEqual(ours.value, drivers.value)
        nvml.nvmlDeviceGetUUID(device, ours, 96)
        cuda.cuDeviceGetUuid_v2(drivers, 1)
        self.assertEqual(ours.value.decode().replace("-", ""), "GPU" + drivers.raw[:16].hex())
        self.assertEqual((nvml.nvmlDeviceGetHandleByUUID(ours, byref(same)), same.value), (SUCCESS, device.value))
        self.assertEqual(nvml.nvmlDeviceGetHandleByUUID(b"GPU-0", byref(same)), NOT_FOUND)
        cuda.cuDeviceGetPCIBusId(drivers, 96, 1)
        self.assertEqual((nvml.nvmlDeviceGetHandleByPciBusId_v2(drivers, byref(same)), same.value), (0, device.value))
        self.assertEqual((nvml.nvmlDeviceGetPciInfo_v3(device, ours), ours.value), (SUCCESS, drivers.value))

        memory, total = (c_uint64 * 3)(), c_uint64()
        self.assertEqual(nvml.nvmlDeviceGetMemoryInfo(device, memory), SUCCESS)
        cuda.cuDeviceTotalMem_v2(byref(total), 1)
        self.assertEqual((memory[0], memory[1] + memory[2]), (total.value, total.value))
        major, minor = c_int(), c_int()
        nvml.nvmlDeviceGetCudaComputeCapability(device, byref(major), byref(minor))
        nvml.nvmlSystemGetCudaDriverVersion_v2(byref(number))
        self.assertEqual((major.value, minor.value, number.value), (8, 0, 13050))

        self.assertEqual(nvml.nvmlDeviceGetTemperature(device, 0, byref(number)), NOT_SUPPORTED)
        self.assertEqual(nvml.nvmlDeviceGetIndex(c_void_p(16), byref(number)), INVALID_ARGUMENT)
        nvml.nvmlErrorString.restype = c_char_p
        self.assertEqual(nvml.nvmlErrorString(NOT_SUPPORTED), b"Not Supported")
        self.assertEqual((nvml.nvmlShutdown(), nvml.nvmlShutdown()), (SUCCESS, UNINITIALIZED))
