kernel void copy(global const float *initial, global float *grid, global float *other) {
    grid[get_global_id(0)] = other[get_global_id(0)] = initial[get_global_id(0)];
}

// The cube's faces keep their values.
kernel void sweep(long n, global const float *restrict from, global float *restrict to) {
    long x = get_global_id(0), at = ((get_global_id(2) + 1) * n + get_global_id(1) + 1) * n + x;
    float around = from[at - 1] + from[at + 1] + from[at - n] + from[at + n] + from[at - n * n] + from[at + n * n];
    to[at] = x == 0 || x == n - 1 ? from[at] : 0.4f * from[at] + 0.1f * around;
}
