void gemm(long n, double alpha, double beta, const double *a, const double *b, const double *c,
          double *restrict result) {
    for (long i = 0; i < n * n; i++) result[i] = beta * c[i];
    for (long start = 0; start < n; start += 32)
        for (long row = 0; row < n; row++)
            for (long k = start; k < start + 32; k += 4) {
                const double *left = a + row * n + k, *right = b + k * n;
                for (long j = 0; j < n; j++)
                    result[row * n + j] += alpha * (left[0] * right[j] + left[1] * right[n + j] +
                                                    left[2] * right[2 * n + j] + left[3] * right[3 * n + j]);
            }
}
