static unsigned long next(unsigned long random) { return (random << 1) ^ ((long)random < 0 ? 7 : 0); }

// Cuts the one sequence into streams. It starts from a dense word, as a sparse one hits few places at first.
void seed_streams(long streams, long updates, unsigned long *seeds) {
    unsigned long random = 0x9e3779b97f4a7c15;
    for (long stream = 0; stream < streams; stream++) {
        seeds[stream] = random;
        for (long i = 0; i < updates; i++) random = next(random);
    }
}

void random_access(long n, unsigned long random, unsigned long *table) {
    for (long i = 0; i < n; i++) table[i] = i;
    for (long i = 0; i < 4 * n; i++) {
        random = next(random);
        table[random & (n - 1)] ^= random;
    }
}
