void stream(long n, double factor, const double *a, double *b, double *c, double *result) {
    for (long i = 0; i < n; i++) c[i] = a[i];
    for (long i = 0; i < n; i++) b[i] = factor * c[i];
    for (long i = 0; i < n; i++) c[i] = a[i] + b[i];
    for (long i = 0; i < n; i++) result[i] = b[i] + factor * c[i];
}
