// Whole coordinates make every sum exact, so that all devices find the same clusters.
#if GROUP == 1
#define ADD(sum, value) (*(sum) += (value))
#else
#define ADD atomic_add
#endif

kernel void begin(global const int *points, global int *centres) {
    centres[get_global_id(0)] = points[get_global_id(0)];
}

// `sums` holds, for each centre, the sums of its points' 8 coordinates and then their count.
kernel void assign(int n, global const int *points, global const int *centres, global uchar *labels, global int *sums) {
    local int by_axis[8 * 16], partial[9 * 16];
    int me = get_local_id(0), start = get_group_id(0) * GROUP * SHARE;
    for (int i = me; i < 8 * 16; i += GROUP) by_axis[i % 8 * 16 + i / 8] = centres[i];
    for (int i = me; i < 9 * 16; i += GROUP) partial[i] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int point = start + me; point < min(start + GROUP * SHARE, n); point += GROUP) {
        int16 distances = 0;
        for (int axis = 0; axis < 8; axis++) {
            int16 apart = vload16(axis, by_axis) - points[8 * point + axis];
            distances += apart * apart;
        }
        int16 ranks = distances * 16 + (int16)(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
        int4 four = min(min(ranks.lo.lo, ranks.lo.hi), min(ranks.hi.lo, ranks.hi.hi));
        int nearest = min(min(four.x, four.y), min(four.z, four.w)) & 15;
        labels[point] = nearest;
        for (int axis = 0; axis < 8; axis++) ADD(partial + 9 * nearest + axis, points[8 * point + axis]);
        ADD(partial + 9 * nearest + 8, 1);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int i = me; i < 9 * 16; i += GROUP) atomic_add(sums + i, partial[i]);
}

kernel void move(global const int *sums, global int *centres) {
    int centre = get_global_id(0) / 8, axis = get_global_id(0) % 8, count = sums[9 * centre + 8];
    if (count) centres[8 * centre + axis] = sums[9 * centre + axis] / count;
}
