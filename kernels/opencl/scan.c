void scan(long n, const unsigned *x, unsigned *sums) {
    unsigned sum = 0;
    for (long i = 0; i < n; i++) sums[i] = sum += x[i];
}
