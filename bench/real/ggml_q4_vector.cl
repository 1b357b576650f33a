// A matrix in ggml's Q4_0 times a vector, with a work-group for each row. Each 32 weights are a half-precision scale and
// 16 bytes, whose low nibbles come first.
__kernel void product(__global float* out, __global const uchar* weights, __global const float* x, int depth) {
    float own = 0;
    for (int block = get_local_id(0); block < depth / 32; block += get_local_size(0)) {
        __global const uchar* start = weights + (get_group_id(0) * (depth / 32) + block) * 18;
        const uchar16 bytes = vload16(0, start + 2);
        const float16 terms = (convert_float16(bytes & (uchar)15) - 8) * vload16(2 * block, x) +
                              (convert_float16(bytes >> (uchar)4) - 8) * vload16(2 * block + 1, x);
        const float8 halves = terms.lo + terms.hi;
        const float4 quarters = halves.lo + halves.hi;
        own += vload_half(0, (__global const half*)start) * (quarters.x + quarters.y + quarters.z + quarters.w);
    }
    const float total = work_group_reduce_add(own);
    if (get_local_id(0) == 0) out[get_group_id(0)] = total;
}
