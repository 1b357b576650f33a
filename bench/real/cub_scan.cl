// An inclusive sum over a whole array, in three passes over tiles of 2048.
__kernel void sum_tiles(__global uint* out, __global const uint8* in, __global uint* sums) {
    const uint8 own = in[get_global_id(0)];
    const uint4 halves = own.lo + own.hi;
    const uint total = work_group_reduce_add(halves.x + halves.y + halves.z + halves.w);
    if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}

__kernel void scan_sums(__global uint* out, __global const uint8* in, __global uint* sums, int each) {
    __global uint* own = sums + get_local_id(0) * each;
    uint total = 0;
    for (int i = 0; i < each; ++i) total += own[i];
    uint before = work_group_scan_exclusive_add(total);
    for (int i = 0; i < each; ++i) {
        const uint value = own[i];
        own[i] = before;
        before += value;
    }
}

__kernel void scan_tiles(__global uint8* out, __global const uint8* in, __global uint* sums) {
    uint8 own = in[get_global_id(0)];
    own.s1 += own.s0;
    own.s2 += own.s1;
    own.s3 += own.s2;
    own.s4 += own.s3;
    own.s5 += own.s4;
    own.s6 += own.s5;
    own.s7 += own.s6;
    out[get_global_id(0)] = own + (sums[get_group_id(0)] + work_group_scan_exclusive_add(own.s7));
}
