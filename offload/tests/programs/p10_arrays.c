/* PARALLEL: the ways in which C programs lay out their arrays. */
#include "report.h"
#include <stdlib.h>

typedef struct { int width, height; unsigned char *pixels; } Image;
typedef enum { RED, GREEN = 5, BLUE } Colour;
static int n = 3;
static int outer_n(void) { return n; }

static void variable(int rows, int columns, double a[rows][columns], double (*b)[rows]) {
    for (int i = 0; i < rows; i++) /* HOT */
        for (int j = i; j < columns; j++) a[i][j] = b[j][i] + sizeof a[0] + outer_n();
}
static void by_rows(size_t n, float **to, float ***from) {
    for (size_t i = 1; i + 1 < n; i += 2) { /* HOT */
        float *row = to[i];
        for (size_t j = 1; j < n; j++) row[j] = from[i % 2][i - 1][j - 1] - from[0][i + 1][j];
    }
}
static void invert(const Image *in, Image out) {
    for (int y = 0; y < in->height; y++) /* HOT */
        for (int x = 0; x < in->width; x++) out.pixels[y * out.width + x] = 'z' - in->pixels[y * in->width + x] + BLUE;
}
static void sparse(int rows, const int *starts, const short *columns, const long *x, long *y) {
    for (int i = 0; i < rows; i++) /* HOT */
        for (int k = starts[i]; k < starts[i + 1]; k++) y[i] += x[columns[k]] * k;
}
static void blocked(int n, int block, int *x) {
    for (int first = 0; first < n; first += block) /* HOT */
        for (int i = first; i < (first + block < n ? first + block : n); i++) x[i] = x[i] * 5 + first;
}
static float **new_rows(int n, int seed) {
    float **rows = malloc(n * sizeof *rows);
    for (int i = 0; i < n; i++) {
        rows[i] = malloc(n * sizeof **rows);
        for (int j = 0; j < n; j++) rows[i][j] = seed + i * 0.5f - j; /* HOT */
    }
    return rows;
}

int main(void) {
    static double a[20][30], b[30][20] = {{1, 2}, {3}, [29] = {4, 5}};
    static unsigned char in[600] = "some pixels", out[700];
    static int starts[41], ints[1000] = {1, 2, 3};
    static short columns[120];
    static long x[50] = {9, 8, 7, 6, 5}, y[40];
    float **to = new_rows(21, 1), **from[] = {new_rows(21, 2), new_rows(21, 3)};
    for (int i = 0; i < 120; i++) columns[i] = i * i % 50, starts[i / 3 + 1] = starts[i / 3] + i % 4;
    variable(20, 30, a, b), by_rows(21, to, from), invert(&(Image){30, 20, in}, (Image){35, 20, out});
    sparse(40, starts, columns, x, y), blocked(1000, 64, ints);
    for (int i = 0; i < 21; i++) report("row", to[i], 21 * sizeof **to);
    report("a", a, sizeof a), report("out", out, sizeof out), report("y", y, sizeof y), report("ints", ints, sizeof ints);
}
