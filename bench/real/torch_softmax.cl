// A work-group for each row.
__kernel void softmax(__global float* out, __global const float* in, int width) {
    const int t = get_local_id(0), step = get_local_size(0), start = get_group_id(0) * width;
    float greatest = -INFINITY, sum = 0;
    for (int i = t; i < width; i += step) greatest = fmax(greatest, in[start + i]);
    greatest = work_group_reduce_max(greatest);
    for (int i = t; i < width; i += step) sum += out[start + i] = exp(in[start + i] - greatest);
    sum = work_group_reduce_add(sum);
    for (int i = t; i < width; i += step) out[start + i] /= sum;
}
