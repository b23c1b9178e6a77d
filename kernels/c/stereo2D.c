/* The least running cost of matching two n x n images at 8 disparities: bound by memory, and sequential along a row */
#define QUICK_SIZE 128
#define HEADLINE_SIZE 12000
#include "app.h"
#include <string.h>

enum { DISPARITIES = 8 };

static void match(int n, int disparity, const uint8_t *left, const uint8_t *right, uint8_t *best) {
    for (int y = 0; y < n; y++) {
        int cost = 0;
        for (int x = disparity; x < n; x++) {
            cost = (3 * cost + abs(left[y * n + x] - right[y * n + x - disparity])) >> 2;
            const int old = best[y * n + x];
            best[y * n + x] = (uint8_t)(cost < old ? cost : old);
        }
    }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 16, 46000);
    uint8_t *left = random_bytes(n * n), *right = random_bytes(n * n), *best = zeros(n * n, 1);
    memset(best, 255, n * n);
    for (int disparity = 0; disparity < DISPARITIES; disparity++) match(n, disparity, left, right, best);
    print_hash(best, n * n);
}
