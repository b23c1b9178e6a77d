/* Three kernels in one stay on the device: `part` moves only where it is used, and `made` only comes back. */
#include "report.h"

static int sums[1000], part[100000], made[1000], unused[1000];

int main(void) {
    for (int i = 1; i < 100000; i++) part[i] = part[i - 1] + i % 7, sums[i % 1000] += i % 3;
    puts("start");
    for (int i = 0; i < 1000; i++) sums[i] += part[5000 + i];
    for (int i = 0; i < 1000; i++) made[i] = sums[i] * 2;
    for (int i = 0; i < 1000; i++) unused[i] = made[999 - i];
    report("sums", sums, sizeof sums), report("made", made, sizeof made), report("unused", unused, sizeof unused);
}
