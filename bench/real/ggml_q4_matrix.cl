// A matrix in ggml's Q4_0 times many vectors, through local tiles. Each item of 16 by 16 keeps 4 by 4 sums.
__kernel void product(__global float* out, __global const uchar* weights, __global const float* vectors, int depth,
                      int rows) {
    __local float left[32][64], right[64][32];
    const int x = get_local_id(0), y = get_local_id(1), first_row = get_group_id(0) * 64, first = get_group_id(1) * 64;
    float sums[4][4] = {{0}};
    for (int block = 0; block < depth / 32; ++block) {
        for (int i = 0; i < 4; ++i) {
            __global const uchar* start = weights + ((first_row + x + 16 * i) * (depth / 32) + block) * 18;
            const float scale = vload_half(0, (__global const half*)start);
            left[y][x + 16 * i] = scale * ((start[2 + y] & 15) - 8);
            left[y + 16][x + 16 * i] = scale * ((start[2 + y] >> 4) - 8);
            for (int j = x; j < 32; j += 16) right[y + 16 * i][j] = vectors[(first + y + 16 * i) * depth + block * 32 + j];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 32; ++k) {
            for (int i = 0; i < 4; ++i) {
                for (int j = 0; j < 4; ++j) sums[i][j] += right[y + 16 * i][k] * left[k][x + 16 * j];
            }
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; ++i) {
        for (int j = 0; j < 4; ++j) out[(first + y + 16 * i) * rows + first_row + x + 16 * j] = sums[i][j];
    }
}
