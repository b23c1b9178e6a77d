/* SEQUENTIAL: these programs need more of libm than a result within its tolerance. */
#include "report.h"
#include <errno.h>
#include <math.h>

static int whole[3][300];
static double x[300];

static void roots(int n) {
    for (int i = 0; i < n; i++) x[i] = sqrt(x[i] - 1) > 1; /* HOST */
}

static void step(void) { roots(300); }

int main(void) {
    errno = 0;
    step();
    printf("%d\n", errno == EDOM);
}

__attribute__((constructor)) static void powers(void) {
    for (int i = 0; i < 300; i++) whole[0][i] = pow(i % 10 + 1, i % 9); /* HOST */
    for (int i = 0; i < 300; i++) whole[1][i] = floor(log(x[i] + i + 1) / log(3)); /* HOST */
    for (int i = 0; i < 300; i++) { /* HOST */
        double root = cbrt(i * i * i);
        whole[2][i] = root;
    }
    report("whole", whole, sizeof whole);
}
