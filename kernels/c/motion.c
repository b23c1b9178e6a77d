/* Outlines what moved between two n x n RGB images, in six kernels */
#define QUICK_SIZE 64
#define HEADLINE_SIZE 2560
#include "app.h"

enum { THRESHOLD = 12, EDGE = 64 };
static const int SMOOTH[9] = {1, 8, 28, 56, 70, 56, 28, 8, 1}, SLOPE[9] = {-1, -6, -14, -14, 0, 14, 14, 6, 1};

static int pixel(int n, int y, int x) { return clamp(y, 0, n - 1) * n + clamp(x, 0, n - 1); }

static void gauss(int n, const uint8_t *rgb, uint8_t *out) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++)
            for (int channel = 0; channel < 3; channel++) {
                int sum = 0;
                for (int dy = 0; dy < 9; dy++)
                    for (int dx = 0; dx < 9; dx++)
                        sum += SMOOTH[dy] * SMOOTH[dx] * rgb[3 * pixel(n, y + dy - 4, x + dx - 4) + channel];
                out[3 * (y * n + x) + channel] = (uint8_t)(sum >> 16);
            }
}

static void rgb_to_gray(int n, const uint8_t *rgb, uint8_t *gray) {
    for (int i = 0; i < n * n; i++) gray[i] = (uint8_t)((77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8);
}

static void difference(int n, const uint8_t *before, const uint8_t *after, uint8_t *moved) {
    for (int i = 0; i < n * n; i++) moved[i] = abs(after[i] - before[i]) > THRESHOLD ? 255 : 0;
}

static void erode(int n, const uint8_t *mask, uint8_t *out) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            uint8_t all = 255;
            for (int dy = -4; dy <= 4; dy++)
                for (int dx = -4; dx <= 4; dx++) all &= mask[pixel(n, y + dy, x + dx)];
            out[y * n + x] = all;
        }
}

static void sobel(int n, const uint8_t *mask, uint8_t *edges) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            int across = 0, down = 0;
            for (int dy = 0; dy < 9; dy++)
                for (int dx = 0; dx < 9; dx++) {
                    const int value = mask[pixel(n, y + dy - 4, x + dx - 4)];
                    across += SMOOTH[dy] * SLOPE[dx] * value;
                    down += SLOPE[dy] * SMOOTH[dx] * value;
                }
            edges[y * n + x] = (uint8_t)clamp((abs(across) + abs(down)) >> 13, 0, 255);
        }
}

static void highlight(int n, const uint8_t *rgb, const uint8_t *edges, uint8_t *out) {
    for (int i = 0; i < n * n; i++)
        for (int channel = 0; channel < 3; channel++)
            out[3 * i + channel] = edges[i] > EDGE ? (channel == 0 ? 255 : 0) : rgb[3 * i + channel];
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 26000), area = n * n;
    uint8_t *before = random_bytes(3 * area), *after = random_bytes(3 * area);
    for (int y = n / 4; y < n / 2; y++)
        for (int x = 3 * n / 4; x < 3 * n / 2; x++) after[3 * y * n + x] = 255;
    uint8_t *blurred = zeros(area, 3), *out = zeros(area, 3), *old = zeros(area, 1), *new = zeros(area, 1);
    uint8_t *moved = zeros(area, 1), *eroded = zeros(area, 1), *edges = zeros(area, 1);
    gauss(n, before, blurred);
    rgb_to_gray(n, blurred, old);
    gauss(n, after, blurred);
    rgb_to_gray(n, blurred, new);
    difference(n, old, new, moved);
    erode(n, moved, eroded);
    sobel(n, eroded, edges);
    highlight(n, after, edges, out);
    print_hash(out, 3 * area);
}
