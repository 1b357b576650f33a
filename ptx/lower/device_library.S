#include "support/embed.inc"

embed zluda_device_library, "device_library.bc"
