#include "mandelbrot.h"

kernel void draw(long n, float spacing, global ushort *counts) {
    int column = get_global_id(0), row = get_global_id(1);
    if (column < n && row < n) counts[row * n + column] = iterations(column, row, spacing);
}
