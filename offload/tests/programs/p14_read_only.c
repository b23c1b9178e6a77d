/* PARALLEL: the store never happens, so the memory need not be writable. */
#include "report.h"
#include <sys/mman.h>

int main(void) {
    int *a = mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int i = 0; i < 2000; i++) /* HOT */
        if (a[i] < 0) a[i] = 0;
    report("a", a, 8192);
}
