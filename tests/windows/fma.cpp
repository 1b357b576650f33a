// MinGW's fma and fmaf round wrongly, and the simulated GPU computes with them. These are the processor's instructions.
extern "C" double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
extern "C" float fmaf(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
