/* SEQUENTIAL: a clause keeps each loop on one thread, so OpenMP promises nothing. */
#include "report.h"

static int a[500];

int main(int argc, char **argv) {
    for (int i = 0; i < 500; i++) a[i] = i % 7;
#pragma omp parallel for if (argc > 5)
    for (int i = 1; i < 500; i++) a[i] += a[i - 1]; /* HOST */
#pragma omp parallel for num_threads(1)
    for (int i = 1; i < 500; i++) a[i] ^= a[i - 1]; /* HOST */
#pragma omp parallel num_threads(argc)
    {
#pragma omp for
        for (int i = 1; i < 500; i++) a[i] -= a[i - 1] / 2; /* HOST */
    }
    report("a", a, sizeof a);
    return !argv;
}
