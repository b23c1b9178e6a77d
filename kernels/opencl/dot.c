// Eight sums, which the compiler may keep in one vector.
double dot_product(long n, const double *x, const double *y) {
    double sums[8] = {0}, total = 0;
    for (long i = 0; i + 8 <= n; i += 8)
        for (int lane = 0; lane < 8; lane++) sums[lane] += x[i + lane] * y[i + lane];
    for (long i = n / 8 * 8; i < n; i++) total += x[i] * y[i];
    for (int lane = 0; lane < 8; lane++) total += sums[lane];
    return total;
}
