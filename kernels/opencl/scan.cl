// The sum of `value` over this item and all before it in the group. `shared[GROUP - 1]` is left with the total.
uint scan_group(uint value, local uint *shared) {
#if GROUP > 1
    int me = get_local_id(0);
    for (int step = 1; step < GROUP; step *= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        shared[me] = value;
        barrier(CLK_LOCAL_MEM_FENCE);
        if (me >= step) value += shared[me - step];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    shared[me] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    return value;
}

void scan_range(long start, long end, uint carry, global const uint *from, global uint *to, local uint *shared) {
    for (long first = start; first < end; first += GROUP) {
        long i = first + get_local_id(0) % GROUP;
        uint sum = scan_group(i < end ? from[i] : 0, shared);
        if (i < end) to[i] = carry + sum;
        carry += GROUP > 1 ? shared[GROUP - 1] : sum;
    }
}

kernel void total_blocks(long n, global const uint *x, global uint *totals) {
    local uint shared[GROUP];
    long start = get_group_id(0) * BLOCK, end = min(start + BLOCK, n);
    uint sum = 0;
    for (long i = start + get_local_id(0); i < end; i += GROUP) sum += x[i];
    sum = scan_group(sum, shared);
    if (get_local_id(0) == GROUP - 1) totals[get_group_id(0)] = sum;
}

kernel void scan_totals(long blocks, global uint *totals) {
    local uint shared[GROUP];
    scan_range(0, blocks, 0, totals, totals, shared);
}

kernel void scan_blocks(long n, global const uint *x, global const uint *totals, global uint *sums) {
    local uint shared[GROUP];
    long block = get_group_id(0);
    scan_range(block * BLOCK, min((block + 1) * BLOCK, n), block ? totals[block - 1] : 0, x, sums, shared);
}
