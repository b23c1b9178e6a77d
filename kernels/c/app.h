/* What the applications share: their size, their inputs and a summary of their results. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* The first argument, or else the headline size. */
static inline int size_from(int argc, char **argv, int least, int most) {
    char *end = "";
    const long size = argc > 1 ? strtol(argv[1], &end, 10) : HEADLINE_SIZE;
    if (*end || size < least || size > most) {
        fprintf(stderr, "the size must be a number from %d to %d\n", least, most);
        exit(2);
    }
    return (int)size;
}

static inline void *zeros(size_t count, size_t bytes) {
    void *memory = calloc(count, bytes);
    if (!memory) {
        fputs("out of memory\n", stderr);
        exit(1);
    }
    return memory;
}

static inline uint32_t random_bits(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

static inline double random_in(double low, double high) { return low + (high - low) * random_bits() / 4294967296.0; }

static inline uint8_t *random_bytes(size_t count) {
    uint8_t *bytes = zeros(count, 1);
    for (size_t i = 0; i < count; i++) bytes[i] = (uint8_t)random_bits();
    return bytes;
}

static inline void print_hash(const void *data, size_t count) {
    const uint8_t *bytes = data;
    uint64_t hash = 1;
    for (size_t i = 0; i < count; i++) hash = (hash ^ bytes[i]) * 1099511628211u;
    printf("%016llx\n", (unsigned long long)hash);
}

static inline int clamp(int value, int low, int high) { return value < low ? low : value > high ? high : value; }
