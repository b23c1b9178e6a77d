kernel void plain(long n, global const double *a, global const double *b, global double *c) {
    size_t column = get_global_id(0), row = get_global_id(1);
    c[row * n + column] = a[column * n + row] + b[row * n + column];
}

// The tile turns in local memory, so that all global accesses run along rows.
kernel void tiled(long n, global const double *a, global const double *b, global double *c) {
    local double tile[16][17];
    size_t x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = a[(get_group_id(0) * 16 + y) * n + get_group_id(1) * 16 + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    size_t at = get_global_id(1) * n + get_global_id(0);
    c[at] = tile[x][y] + b[at];
}
