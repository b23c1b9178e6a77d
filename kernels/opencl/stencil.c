static void sweep(long n, const float *from, float *restrict to) {
    for (long z = 1; z < n - 1; z++)
        for (long y = 1; y < n - 1; y++)
            for (long at = (z * n + y) * n + 1; at < (z * n + y + 1) * n - 1; at++) {
                float around = from[at - 1] + from[at + 1] + from[at - n] + from[at + n];
                to[at] = 0.4f * from[at] + 0.1f * (around + from[at - n * n] + from[at + n * n]);
            }
}

void stencil(long n, long pairs, const float *initial, float *grid, float *other) {
    for (long i = 0; i < n * n * n; i++) grid[i] = other[i] = initial[i];
    while (pairs--) {
        sweep(n, grid, other);
        sweep(n, other, grid);
    }
}
