void spmv(long n, const int *starts, const int *columns, const float *entries, const float *x, float *y) {
    for (long row = 0; row < n; row++) {
        float sum = 0;
        for (int at = starts[row]; at < starts[row + 1]; at++) sum += entries[at] * x[columns[at]];
        y[row] = sum;
    }
}
