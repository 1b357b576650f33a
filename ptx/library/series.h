// Shared by the device library and the back ends that write a function of it in their own instructions.
#pragma once

/// For 2 to the power of x within a half of 0, from the constant term up.
#define ZLUDA_EX2_SERIES 1, 0.693147203F, 0.240226479F, 5.55033247e-2F, 9.61843736e-3F, 1.33988744e-3F, 1.53533619e-4F
