// A radix sort with digits of four bits, over tiles of 4096 keys. The scratch memory holds a copy of the keys, and then a
// count for each digit and tile.
#define ITEMS 256
#define EACH 16
#define DIGITS 16

static __global const uint* source_of(__global uint* out, __global const uint* in, __global uint* scratch, int pass) {
    return pass == 0 ? in : pass % 2 ? scratch : out;
}

static void count_own(__local ushort* counts, __global const uint* keys, int pass) {
    const int t = get_local_id(0);
    for (int digit = 0; digit < DIGITS; ++digit) counts[digit * ITEMS + t] = 0;
    for (int i = 0; i < EACH; ++i) ++counts[(keys[i] >> 4 * pass & 15) * ITEMS + t];
    barrier(CLK_LOCAL_MEM_FENCE);
}

__kernel void count_digits(__global uint* out, __global const uint* in, __global uint* scratch, int n, int pass) {
    __local uint counts[DIGITS];
    const int t = get_local_id(0);
    __global const uint* keys = source_of(out, in, scratch, pass) + get_group_id(0) * ITEMS * EACH;
    if (t < DIGITS) counts[t] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    // Sixteen counters of four bits would overflow at sixteen keys, so there are two words of bytes.
    ulong low = 0, high = 0;
    for (int i = 0; i < EACH; ++i) {
        const uint digit = keys[i * ITEMS + t] >> 4 * pass & 15;
        low += (ulong)(digit < 8) << 8 * (digit & 7);
        high += (ulong)(digit >= 8) << 8 * (digit & 7);
    }
    for (int digit = 0; digit < DIGITS; ++digit)
        atomic_add(&counts[digit], (uint)((digit < 8 ? low : high) >> 8 * (digit & 7) & 255));
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < DIGITS) scratch[n + t * get_num_groups(0) + get_group_id(0)] = counts[t];
}

__kernel void scan_counts(__global uint* out, __global const uint* in, __global uint* scratch, int n, int each) {
    __global uint* own = scratch + n + get_local_id(0) * each;
    uint total = 0;
    for (int i = 0; i < each; ++i) total += own[i];
    uint before = work_group_scan_exclusive_add(total);
    for (int i = 0; i < each; ++i) {
        const uint value = own[i];
        own[i] = before;
        before += value;
    }
}

__kernel void scatter_keys(__global uint* out, __global const uint* in, __global uint* scratch, int n, int pass) {
    __local ushort ranks[DIGITS * ITEMS];
    __local uint starts[DIGITS];
    const int t = get_local_id(0);
    __global const uint* keys = source_of(out, in, scratch, pass) + get_global_id(0) * EACH;
    count_own(ranks, keys, pass);
    uint total = 0;
    for (int i = 0; i < DIGITS; ++i) total += ranks[t * DIGITS + i];
    uint before = work_group_scan_exclusive_add(total);
    for (int i = 0; i < DIGITS; ++i) {
        const uint value = ranks[t * DIGITS + i];
        ranks[t * DIGITS + i] = before;
        before += value;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (t < DIGITS) starts[t] = scratch[n + t * get_num_groups(0) + get_group_id(0)] - ranks[t * ITEMS];
    barrier(CLK_LOCAL_MEM_FENCE);
    __global uint* target = pass % 2 ? out : scratch;
    for (int i = 0; i < EACH; ++i) {
        const uint digit = keys[i] >> 4 * pass & 15;
        target[starts[digit] + ranks[digit * ITEMS + t]++] = keys[i];
    }
}
