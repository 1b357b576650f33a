#include "support/embed.inc"

embed zluda_hip_library, "hip_library.bc"
