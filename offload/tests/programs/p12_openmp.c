/* PARALLEL on OpenMP's word, with its clauses honoured. */
#include "report.h"
#include <omp.h>

enum { N = 3000 };
static int order[N], out[N], grid[40][50], bins[8];

static void orphan(void) {
#pragma omp for
    for (int i = 0; i < N; i++) out[i] += 1; /* HOST */
}

int main(void) {
    int i = -7, j = -8, own = -9, last = -1, scale = 3, scratch[4] = {0}, all = 1;
    double sum = 0.5;
    for (int k = 0; k < N; k++) order[k] = k * 7 % N;
#pragma omp parallel for private(own, scratch) firstprivate(scale) lastprivate(last) reduction(+ : sum) reduction(&& : all) schedule(dynamic, 4)
    for (i = 0; i < N; i++) { /* HOT */
        own = scratch[i % 4] = i * scale;
        out[order[i]] = last = own + scratch[i % 4];
        sum += i * 0.25;
        all = all && i < N - 1;
    }
#pragma omp parallel for collapse(2)
    for (i = 0; i < 40; i++) /* HOT */
        for (j = 0; j < 50; j++) grid[i][j] = i - j;
    printf("%d %d %d %d %d %d %a\n", i, j, own, last, scratch[1], all, sum);
#pragma omp parallel private(own)
    {
        int twice;
#pragma omp for nowait
        for (i = 0; i < 40; i++) { /* HOT */
            twice = 2 * i;
#pragma omp simd
            for (int k = 0; k < 50; k++) grid[i][k] += twice;
        }
#pragma omp for
        for (i = 0; i < N; i++) { /* HOT */
            own = out[i] % 8;
#pragma omp atomic
            bins[own] += i;
        }
    }
#pragma omp parallel num_threads(2)
    orphan();
#pragma omp parallel for ordered
    for (i = 0; i < N; i++) out[i] += omp_get_thread_num() < 0; /* HOST */
    report("out", out, sizeof out), report("grid", grid, sizeof grid), report("bins", bins, sizeof bins);
}
