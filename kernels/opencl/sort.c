static void sort_by_byte(long n, int shift, const unsigned *from, unsigned *to) {
    long next[257] = {0};
    for (long i = 0; i < n; i++) next[(from[i] >> shift & 255) + 1]++;
    for (int digit = 0; digit < 256; digit++) next[digit + 1] += next[digit];
    for (long i = 0; i < n; i++) to[next[from[i] >> shift & 255]++] = from[i];
}

void radix_sort(long n, const unsigned *keys, unsigned *sorted, unsigned *other) {
    sort_by_byte(n, 0, keys, other);
    sort_by_byte(n, 8, other, sorted);
    sort_by_byte(n, 16, sorted, other);
    sort_by_byte(n, 24, other, sorted);
}
