/* SEQUENTIAL: strong.c replaces these functions. */
#include "report.h"

int before(int) __attribute__((weak));
int before(int v) { return v; }
int by_pragma(int v) { return v; }
#pragma weak by_pragma
int after(int v) { return v; }

static int a[3][300];

int main(void) {
    for (int i = 0; i < 300; i++) a[0][i] = before(i); /* HOST */
    for (int i = 0; i < 300; i++) a[1][i] = by_pragma(i); /* HOST */
    for (int i = 0; i < 300; i++) a[2][i] = after(i); /* HOST */
    report("a", a, sizeof a);
}

int after(int) __attribute__((weak));
