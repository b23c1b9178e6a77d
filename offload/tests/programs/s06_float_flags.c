/* SEQUENTIAL: kernels raise no exception flag. */
#include "report.h"
#include <fenv.h>

double x[300];

static void invert(int n) {
    for (int i = 0; i < n; i++) x[i] = 1 / x[i]; /* HOST */
}

int main(void) {
    feclearexcept(FE_ALL_EXCEPT);
    invert(300);
    printf("%d\n", fetestexcept(FE_DIVBYZERO) != 0);
}
