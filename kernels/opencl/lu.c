#include <math.h>
#include <string.h>

// Applies the eliminations of the columns from `first` up to `end` to one column.
static void eliminate(long n, long first, long end, const double *lu, const int *pivots, double *restrict column) {
    for (long k = first; k < end; k++) {
        double held = column[k];
        column[k] = column[pivots[k]];
        column[pivots[k]] = held;
    }
    for (long k = first; k < end; k++)
        for (long row = k + 1; row < n; row++) column[row] -= lu[k * n + row] * column[k];
}

// In panels of 16 columns, which stay in the cache. The matrix is stored by columns.
void factorise(long n, const double *a, double *lu, int *pivots) {
    memcpy(lu, a, n * n * sizeof *a);
    for (long start = 0; start < n; start += 16) {
        for (long k = start; k < start + 16; k++) {
            double *column = lu + k * n;
            eliminate(n, start, k, lu, pivots, column);
            long pivot = k;
            for (long row = k + 1; row < n; row++)
                if (fabs(column[row]) > fabs(column[pivot])) pivot = row;
            pivots[k] = pivot;
            for (long j = 0; j <= k; j++) {
                double held = lu[j * n + k];
                lu[j * n + k] = lu[j * n + pivot];
                lu[j * n + pivot] = held;
            }
            double inverse = 1 / column[k];
            for (long row = k + 1; row < n; row++) column[row] *= inverse;
        }
        for (long j = start + 16; j < n; j++) eliminate(n, start, start + 16, lu, pivots, lu + j * n);
    }
}
