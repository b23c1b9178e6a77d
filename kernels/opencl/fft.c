#include <math.h>

typedef struct {
    double re, im;
} complex_t;

static complex_t times(complex_t a, complex_t b) {
    return (complex_t){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}
static complex_t plus(complex_t a, complex_t b) { return (complex_t){a.re + b.re, a.im + b.im}; }
static complex_t minus(complex_t a, complex_t b) { return (complex_t){a.re - b.re, a.im - b.im}; }

static void pass(long quarter, long span, const complex_t *twiddles, const complex_t *from, complex_t *restrict to) {
    long stride = quarter / span;
    for (long start = 0; start < quarter; start += span)
        for (long k = 0; k < span; k++) {
            const complex_t *in = from + start + k;
            complex_t w = twiddles[k * stride], w2 = times(w, w), *out = to + 4 * start + k;
            complex_t a = in[0], b = times(in[quarter], w);
            complex_t c = times(in[2 * quarter], w2), d = times(in[3 * quarter], times(w, w2));
            complex_t turned = {b.im - d.im, d.re - b.re};
            out[0] = plus(plus(a, c), plus(b, d));
            out[span] = plus(minus(a, c), turned);
            out[2 * span] = minus(plus(a, c), plus(b, d));
            out[3 * span] = minus(minus(a, c), turned);
        }
}

void fft(long n, const void *x, void *y, void *other, void *table) {
    complex_t *twiddles = table;
    for (long k = 0; k < n / 4; k++) twiddles[k] = (complex_t){cos(-2 * M_PI * k / n), sin(-2 * M_PI * k / n)};
    for (long span = 1, left = __builtin_ctzl(n) / 2; left > 0; span *= 4, left--) {
        void *to = left % 2 ? y : other;
        pass(n / 4, span, twiddles, x, to);
        x = to;
    }
}
