void histogram(long n, const unsigned char *data, unsigned *restrict bins) {
    for (int bin = 0; bin < 256; bin++) bins[bin] = 0;
    for (long i = 0; i < n; i++) bins[data[i]]++;
}
