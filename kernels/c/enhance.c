/* Sharpens an n x n RGB image by subtracting its 9 x 9 Gaussian blur */
#define QUICK_SIZE 64
#define HEADLINE_SIZE 4096
#include "app.h"

static const int GAUSS[9] = {1, 8, 28, 56, 70, 56, 28, 8, 1};

static void sharpen(int n, const uint8_t *image, uint8_t *out) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++)
            for (int channel = 0; channel < 3; channel++) {
                int blur = 0;
                for (int dy = -4; dy <= 4; dy++)
                    for (int dx = -4; dx <= 4; dx++) {
                        const int at = clamp(y + dy, 0, n - 1) * n + clamp(x + dx, 0, n - 1);
                        blur += GAUSS[dy + 4] * GAUSS[dx + 4] * image[3 * at + channel];
                    }
                const int at = 3 * (y * n + x) + channel;
                out[at] = (uint8_t)clamp(2 * image[at] - (blur >> 16), 0, 255);
            }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 26000);
    uint8_t *image = random_bytes(3 * n * n), *out = zeros(3 * n * n, 1);
    sharpen(n, image, out);
    print_hash(out, 3 * n * n);
}
