void store_group_sum(double value, local double *shared, global double *sums) {
    int me = get_local_id(0);
    shared[me] = value;
    for (int step = GROUP / 2; step > 0; step /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me < step) shared[me] += shared[me + step];
    }
    if (me == 0) sums[get_group_id(0)] = shared[0];
}

kernel void multiply(long n, global const double *x, global const double *y, global double *partial) {
    local double shared[GROUP];
    long start = get_group_id(0) * BLOCK, end = min(start + BLOCK, n);
    double sum = 0;
    for (long i = start + get_local_id(0); i < end; i += GROUP) sum += x[i] * y[i];
    store_group_sum(sum, shared, partial);
}

kernel void add_up(long blocks, global const double *partial, global double *result) {
    local double shared[GROUP];
    double sum = 0;
    for (long i = get_local_id(0); i < blocks; i += GROUP) sum += partial[i];
    store_group_sum(sum, shared, result);
}
