/* 500 steps of heat flow in an n x n plate, by a 5 x 5 stencil */
#define QUICK_SIZE 48
#define HEADLINE_SIZE 2048
#include "app.h"

enum { STEPS = 500 };

static void step(int n, float weights[5][5], const float *from, float *to) {
    for (int y = 2; y < n - 2; y++)
        for (int x = 2; x < n - 2; x++) {
            float sum = 0;
            for (int dy = 0; dy < 5; dy++)
                for (int dx = 0; dx < 5; dx++) sum += weights[dy][dx] * from[(y + dy - 2) * n + x + dx - 2];
            to[y * n + x] = sum;
        }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 46000), binomial[5] = {1, 4, 6, 4, 1};
    float weights[5][5], *plate = zeros(n * n, sizeof *plate), *next = zeros(n * n, sizeof *next);
    for (int k = 0; k < 25; k++) weights[k / 5][k % 5] = binomial[k / 5] * binomial[k % 5] / 256.0f;
    for (int i = 0; i < n * n; i++) plate[i] = next[i] = (float)random_in(280, 380);
    for (int t = 0; t < STEPS; t += 2) {
        step(n, weights, plate, next);
        step(n, weights, next, plate);
    }
    print_hash(plate, sizeof *plate * n * n);
}
