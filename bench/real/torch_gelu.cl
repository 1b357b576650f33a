__kernel void gelu(__global float* out, __global const float* in) {
    const float x = in[get_global_id(0)];
    out[get_global_id(0)] = 0.5f * x * (1 + erf(x * M_SQRT1_2_F));
}
