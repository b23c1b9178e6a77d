/* GUARD: bounds that the loop may change, counters that wrap, and arrays that end at unmapped pages. */
#include "report.h"
#include <sys/mman.h>
#include <unistd.h>

static int n, data[400];
struct list { int count, *items; };

static void clear(int *x) {
    for (int i = 0; i < n; i++) x[i] = 0; /* HOT */
}
static void shrink(struct list *list, int *x) {
    for (int i = 0; i < list->count; i++) x[i] = 0; /* HOT */
}
static void wrap(unsigned char first, unsigned char last, int *x) {
    for (unsigned char i = first; i != last; i++) x[i] += i; /* HOT */
}
static void shift(unsigned by, int *x) {
    for (unsigned i = 0; i < 100; i++) x[i + by] += i; /* HOT */
}
static void spread(int step, int *x) {
    for (int i = 0; i < 100; i++) x[i * step] = x[i * step] * 3 + i; /* HOT */
}
static void smooth(int count, const int *in, const int *optional, int has_optional, int *out) {
    for (int i = 0; i < count; i++) /* HOT */
        out[i] = (i > 0 ? in[i - 1] : 0) + (i + 1 < count ? in[i + 1] : 0) + (has_optional ? optional[i] : 0);
}
static void while_positive(int most, const int *in, int *out) {
    for (int i = 0; i < 16; i++) /* HOT */
        for (int j = 0; j < most && in[j] > 0; j++) out[i] += in[j];
}

int main(void) {
    const long page = sysconf(_SC_PAGESIZE), count = page / sizeof(int);
    char *pages = mmap(0, 5 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int *in = (void *)(pages + page), *out = (void *)(pages + 3 * page);
    if (mprotect(in, page, PROT_READ | PROT_WRITE) || mprotect(out, page, PROT_READ | PROT_WRITE)) return 1;
    for (int i = 1; i < count; i++) in[i] = in[i - 1] + i % 5, in[0] = 1;
    in[count - 1] = 0;
    if (mprotect(in, page, PROT_READ)) return 1;
    struct list list = {300, 0};
    n = 300, clear(data), clear(&n);
    shrink(&list, data), shrink(&list, &list.count);
    wrap(10, 200, data), wrap(200, 10, data);
    shift(5, data), shift(0, data), spread(2, data), spread(-3, data + 399), spread(0, data);
    smooth(count, in, 0, 0, out), while_positive(1 << 20, in, out);
    printf("%d %d\n", n, list.count);
    report("data", data, sizeof data), report("out", out, page);
}
