/* PARALLEL: values that outlive their loop, and minima and maxima with ties, zeros of both signs and NaNs. */
#include "report.h"
#include <float.h>
#include <math.h>

#define MAX(a, b) ((a) > (b) ? (a) : (b))
enum { N = 40000 };
static double x[N];
static int grid[30][40], i, j;

static int lesser(int a, int b) { return a < b ? a : b; }

static void extremes(double start) {
    double most = start, least = start, tied = start, by_library = -DBL_MAX;
    int at = -1, smallest = 1000, last = -1, k;
    _Bool any = 0;
    unsigned char small_sum = 3;
    for (k = 0; k < N; k++) { /* HOT */
        most = MAX(most, x[k]);
        if (least > x[k]) { at = k; least = x[k]; }
        if (x[k] >= tied) tied = x[k];
        by_library = fmax(by_library, x[k] + 1);
        smallest = lesser(smallest, k * 7 % 1001 - 5);
        any |= k & 4096;
        small_sum += k;
        if (x[k] == 0) last = k;
    }
    printf("%a %a %a %a %d %d %d %d %d %d\n", most, least, tied, by_library, at, smallest, last, k, any, small_sum);
}

int main(void) {
    int temporary = 0;
    for (i = 0; i < 30; i++) /* HOT */
        for (j = 39; j >= 3; j -= 2) grid[i][j] = temporary = i * j + (unsigned char)(-1.5 * j * 0 + 7);
    printf("%d %d %d\n", i, j, temporary);
    for (int k = 0; k < N; k++) x[k] = k % 3 == 2 ? -(k % 5) : k % 7 ? 0.0 : -0.0; /* HOT */
    i = 4;
    while (i < 29) { /* HOT */
        grid[i][1] = i;
        i += 3;
    }
    printf("%d\n", i);
    extremes(-1), extremes(0.0), extremes(NAN);
    x[N - 2] = x[777] = NAN;
    extremes(5);
    report("grid", grid, sizeof grid);
}
