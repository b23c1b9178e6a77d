void ptrans(long n, const double *a, const double *b, double *restrict c) {
    for (long top = 0; top < n; top += 8)
        for (long left = 0; left < n; left += 8)
            for (long row = top; row < top + 8; row++)
                for (long column = left; column < left + 8; column++)
                    c[row * n + column] = a[column * n + row] + b[row * n + column];
}
