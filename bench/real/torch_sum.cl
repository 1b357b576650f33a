// A work-group for each row.
__kernel void sum(__global float* out, __global const float* in, int width) {
    __global const float* row = in + get_group_id(0) * width;
    float own = 0;
    for (int i = get_local_id(0); i < width; i += get_local_size(0)) own += row[i];
    const float total = work_group_reduce_add(own);
    if (get_local_id(0) == 0) out[get_group_id(0)] = total;
}
