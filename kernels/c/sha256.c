/* The SHA-256 transform of n independent 64-byte blocks */
#define QUICK_SIZE 2048
#define HEADLINE_SIZE 8000000
#include "app.h"

/* FIPS 180-4: the fractions of the square roots of the first 8 primes, and of the cube roots of the first 64. */
static const uint32_t START[8] = {
    0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c, 0x1f83d9ab, 0x5be0cd19,
};
static const uint32_t ROUND[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2,
};

static uint32_t rotate(uint32_t x, int by) { return x >> by | x << (32 - by); }

static void transform(int n, const uint32_t *blocks, uint32_t *digests) {
    for (int block = 0; block < n; block++) {
        uint32_t w[64];
        for (int t = 0; t < 16; t++) w[t] = blocks[16 * block + t];
        for (int t = 16; t < 64; t++) {
            const uint32_t s0 = rotate(w[t - 15], 7) ^ rotate(w[t - 15], 18) ^ w[t - 15] >> 3;
            const uint32_t s1 = rotate(w[t - 2], 17) ^ rotate(w[t - 2], 19) ^ w[t - 2] >> 10;
            w[t] = w[t - 16] + s0 + w[t - 7] + s1;
        }
        uint32_t a = START[0], b = START[1], c = START[2], d = START[3];
        uint32_t e = START[4], f = START[5], g = START[6], h = START[7];
        for (int t = 0; t < 64; t++) {
            const uint32_t t1 = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) + ROUND[t] + w[t];
            const uint32_t t2 = (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) ^ (a & c) ^ (b & c));
            h = g, g = f, f = e, e = d + t1, d = c, c = b, b = a, a = t1 + t2;
        }
        const uint32_t state[8] = {a, b, c, d, e, f, g, h};
        for (int k = 0; k < 8; k++) digests[8 * block + k] = START[k] + state[k];
    }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 100000000);
    uint32_t *blocks = zeros(n, 64), *digests = zeros(n, 32);
    /* The first block is "abc" with its padding, whose digest starts with ba7816bf. */
    blocks[0] = 0x61626380;
    blocks[15] = 24;
    for (int i = 16; i < 16 * n; i++) blocks[i] = random_bits();
    transform(n, blocks, digests);
    printf("%08x ", (unsigned)digests[0]);
    print_hash(digests, (size_t)n * 32);
}
