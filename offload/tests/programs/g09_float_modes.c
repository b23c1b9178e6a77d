/* GUARDED: the thread's floating-point modes decide the results. */
#include "report.h"
#include <fenv.h>

static double x[300];

static __attribute__((noinline)) void shrink(int n) {
    for (int i = 0; i < n; i++) x[i] = i / 7.0 * (i % 2 ? 1e-300 : 1) * 1e-12; /* HOT */
    report("x", x, sizeof x);
}

int main(void) {
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (int k = 0; k < 4; k++) fesetround(modes[k]), shrink(300);
#ifdef __x86_64__
    const unsigned usual = __builtin_ia32_stmxcsr(), flush_results = 0x8000, round_up = 0x4000;
    __builtin_ia32_ldmxcsr(usual | flush_results), shrink(300);
    __builtin_ia32_ldmxcsr(usual | round_up), shrink(300);
#endif
}
