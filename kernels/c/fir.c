/* A band-pass filter of 2048 taps over n samples */
#define QUICK_SIZE 4096
#define HEADLINE_SIZE 16000000
#include "app.h"

enum { TAPS = 2048 };

static void filter(int n, const float *signal, const float *taps, float *out) {
    for (int i = 0; i < n; i++) {
        float sum = 0;
        for (int k = 0; k < TAPS; k++) sum += taps[k] * signal[i + TAPS - 1 - k];
        out[i] = sum;
    }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 2000000000);
    const double pi = 3.141592653589793, low = 0.1, high = 0.2;
    float taps[TAPS], *signal = zeros(n + TAPS - 1, sizeof *signal), *out = zeros(n, sizeof *out);
    for (int k = 0; k < TAPS; k++) {
        const double t = k - (TAPS - 1) / 2.0, hamming = 0.54 - 0.46 * cos(2 * pi * k / (TAPS - 1));
        taps[k] = (float)(hamming * (sin(2 * pi * high * t) - sin(2 * pi * low * t)) / (pi * t));
    }
    for (int i = 0; i < n + TAPS - 1; i++) signal[i] = (float)random_in(-1, 1);
    filter(n, signal, taps, out);
    double energy = 0;
    for (int i = 0; i < n; i++) energy += out[i] * out[i];
    printf("power in the band %.6f\n", energy / n);
}
