#include "support/embed.inc"

embed zluda_device_runtime_ptx, DEVICE_RUNTIME_PTX
