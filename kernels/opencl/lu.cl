// Right-looking, in panels of 16 columns. The matrix is stored by columns.
#define AT(row, column) lu[(size_t)(column) * n + (row)]
#if WIDTH == 1
typedef double strip;
#else
typedef double16 strip;
#endif

kernel void copy(global const double *a, global double *lu) { lu[get_global_id(0)] = a[get_global_id(0)]; }

// One work group factors the panel, as each column depends on the one before.
kernel void factor_panel(int n, int start, global double *lu, global int *pivots) {
    local double largest[GROUP];
    local int rows[GROUP];
    int me = get_local_id(0);
    for (int k = start; k < start + 16; k++) {
        double best = -1;
        int best_row = k;
        for (int row = k + me; row < n; row += GROUP)
            if (fabs(AT(row, k)) > best) best = fabs(AT(row, k)), best_row = row;
        largest[me] = best, rows[me] = best_row;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int step = GROUP / 2; step > 0; step /= 2) {
            if (me < step && largest[me + step] > largest[me])
                largest[me] = largest[me + step], rows[me] = rows[me + step];
            barrier(CLK_LOCAL_MEM_FENCE);
        }
        if (me == 0) pivots[k] = rows[0];
        for (int column = start + me; column < start + 16; column += GROUP) {
            double held = AT(k, column);
            AT(k, column) = AT(rows[0], column);
            AT(rows[0], column) = held;
        }
        barrier(CLK_GLOBAL_MEM_FENCE | CLK_LOCAL_MEM_FENCE);
        double inverse = 1 / AT(k, k);
        for (int row = k + 1 + me; row < n; row += GROUP) AT(row, k) *= inverse;
        for (int column = k + 1; column < start + 16; column++) {
            double above = AT(k, column);
            for (int row = k + 1 + me; row < n; row += GROUP) AT(row, column) -= AT(row, k) * above;
        }
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
}

// Applies the panel's row swaps to the other columns, and solves for the rows of U to its right.
kernel void swap_and_solve(int n, int start, global double *lu, global const int *pivots) {
    int column = get_global_id(0);
    if (column >= start && column < start + 16) return;
    for (int k = start; k < start + 16; k++) {
        double held = AT(k, column);
        AT(k, column) = AT(pivots[k], column);
        AT(pivots[k], column) = held;
    }
    if (column < start) return;
    for (int row = start + 1; row < start + 16; row++) {
        double value = AT(row, column);
        for (int k = start; k < row; k++) value -= AT(row, k) * AT(k, column);
        AT(row, column) = value;
    }
}

kernel void update(int n, int start, global double *lu) {
    int row = start + 16 + get_global_id(0) * WIDTH, column = start + 16 + get_global_id(1);
    strip value = *(global strip *)&AT(row, column);
    for (int k = start; k < start + 16; k++) value -= *(global strip *)&AT(row, k) * AT(k, column);
    *(global strip *)&AT(row, column) = value;
}
