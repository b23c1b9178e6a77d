#define PARAMETERS                                                                                          \
    int n, global const int *starts, global const int *columns, global const float *entries, global const float *x, \
        global float *y

kernel void rows(PARAMETERS) {
    int row = get_global_id(0);
    if (row >= n) return;
    float sum = 0;
    for (int at = starts[row]; at < starts[row + 1]; at++) sum += entries[at] * x[columns[at]];
    y[row] = sum;
}

// Eight items share a row, so that neighbours read neighbouring entries.
kernel void lanes(PARAMETERS) {
    local float sums[128];
    int row = get_global_id(0) / 8, me = get_local_id(0);
    float sum = 0;
    if (row < n)
        for (int at = starts[row] + me % 8; at < starts[row + 1]; at += 8) sum += entries[at] * x[columns[at]];
    sums[me] = sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (row >= n || me % 8) return;
    for (int lane = 1; lane < 8; lane++) sum += sums[me + lane];
    y[row] = sum;
}
