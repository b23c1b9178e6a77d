kernel void count_globally(global const uchar *data, global uint *bins) { atomic_inc(bins + data[get_global_id(0)]); }

kernel void count_locally(long n, global const uchar *data, global uint *bins) {
    local uint counts[256];
    counts[get_local_id(0)] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (long i = get_global_id(0); i < n; i += get_global_size(0)) atomic_inc(counts + data[i]);
    barrier(CLK_LOCAL_MEM_FENCE);
    atomic_add(bins + get_local_id(0), counts[get_local_id(0)]);
}

kernel void count_privately(long n, global const uchar *data, global uint *bins) {
    uint counts[256] = {0};
    long me = get_global_id(0), items = get_global_size(0);
    for (long i = n * me / items; i < n * (me + 1) / items; i++) counts[data[i]]++;
    for (int bin = 0; bin < 256; bin++) atomic_add(bins + bin, counts[bin]);
}
