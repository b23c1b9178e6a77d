kernel void number(global ulong *table) { table[get_global_id(0)] = get_global_id(0); }

// HPC Challenge lets 1% of the updates get lost. These are atomic, so that the result can be checked exactly.
kernel void update(long n, int updates, global const ulong *seeds, global ulong *table) {
    ulong random = seeds[get_global_id(0)];
    for (int i = 0; i < updates; i++) {
        random = (random << 1) ^ ((long)random < 0 ? 7 : 0);
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        atom_xor(table + (random & (n - 1)), random);
#else
        global uint *halves = (global uint *)(table + (random & (n - 1)));
        atomic_xor(halves, as_uint2(random).x);
        atomic_xor(halves + 1, as_uint2(random).y);
#endif
    }
}
