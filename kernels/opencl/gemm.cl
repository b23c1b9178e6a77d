#define PARAMETERS                                                                                      \
    int n, double alpha, double beta, global const double *a, global const double *b, global const double *c, \
        global double *result

kernel void plain(PARAMETERS) {
    size_t column = get_global_id(0), row = get_global_id(1);
    double sum = 0;
    for (size_t k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + column];
    result[row * n + column] = alpha * sum + beta * c[row * n + column];
}

// A group of 16 × 16 computes 64 × 64 results from tiles in local memory, 4 × 4 in each item's registers.
kernel void tiled(PARAMETERS) {
    local double left[64][17], right[16][64];
    int x = get_local_id(0), y = get_local_id(1);
    size_t column = get_group_id(0) * 64 + x, row = get_group_id(1) * 64 + y;
    double sums[4][4] = {{0}};
    for (size_t start = 0; start < n; start += 16) {
        for (int i = 0; i < 4; i++) {
            left[y + 16 * i][x] = a[(row + 16 * i) * n + start + x];
            right[y][x + 16 * i] = b[(start + y) * n + column + 16 * i];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++)
            for (int i = 0; i < 4; i++)
                for (int j = 0; j < 4; j++) sums[i][j] += left[y + 16 * i][k] * right[k][x + 16 * j];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            size_t at = (row + 16 * i) * n + column + 16 * j;
            result[at] = alpha * sums[i][j] + beta * c[at];
        }
}

// Each item computes 4 rows of 16 in vector registers; a group's items share one strip of b in the cache.
kernel void vectors(PARAMETERS) {
    size_t row = get_global_id(0) * 4, strip = get_global_id(1), strips = n / 16;
    double16 sums[4] = {0, 0, 0, 0};
    for (size_t k = 0; k < n; k++) {
        double16 right = ((global const double16 *)b)[k * strips + strip];
#pragma unroll
        for (int i = 0; i < 4; i++) sums[i] += a[(row + i) * n + k] * right;
    }
#pragma unroll
    for (int i = 0; i < 4; i++) {
        size_t at = (row + i) * strips + strip;
        ((global double16 *)result)[at] = alpha * sums[i] + beta * ((global const double16 *)c)[at];
    }
}
