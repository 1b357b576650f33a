#include "support/embed.inc"

embed museum_ptx, MUSEUM_PTX
