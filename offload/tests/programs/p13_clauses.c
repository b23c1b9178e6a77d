/* PARALLEL, but the clauses decide what the scalars hold afterwards. */
#include "report.h"

static int a[300];

int main(void) {
    int i = -1, most = 500, sum = 10;
#pragma omp parallel for simd default(shared)
    for (i = 0; i < 300; i++) a[i] = i; /* HOT */
    printf("%d\n", i);
#pragma omp parallel for reduction(max : most) reduction(+ : sum)
    for (int k = 0; k < 300; k++) /* HOST */
        if (a[k] == 7) most = sum = k;
    printf("%d %d\n", most, sum);
#pragma omp parallel reduction(+ : sum)
    {
        int own = sum;
#pragma omp for
        for (int k = 0; k < 300; k++) a[k] += own; /* HOST */
    }
    report("a", a, sizeof a);
#if __GNUC__ >= 12
#pragma omp parallel for default(firstprivate) shared(a)
    for (int k = 0; k < 300; k++) a[k] = sum = -k; /* HOST */
    printf("%d\n", sum);
#endif
    report("a", a, sizeof a);
}
