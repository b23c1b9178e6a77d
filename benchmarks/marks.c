/* What a mark costs the program:
 *   cc -O2 marks.c $(pkg-config --cflags --libs hetmeter) && hettime ./a.out && ./a.out own */
#include <hetmeter.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void time_marks(hetmeter_measurement *measurement, int count, double apart_us) {
    double *costs = malloc(count * sizeof *costs), sum = 0;
    for (int i = 0; i < count; i++) {
        double before = now();
        (i % 2 ? hetmeter_end : hetmeter_begin)(measurement, "step");
        sum += costs[i] = now() - before;
        while (now() < before + apart_us) {
        }
    }
    qsort(costs, count, sizeof *costs, ascending);
    printf("%d marks %g µs apart: mean %.2f µs, median %.2f, 99th percentile %.2f\n", count, apart_us,
           sum / count, costs[count / 2], costs[count / 100 * 99]);
    free(costs);
}

int main(int argc, char **argv) {
    (void)argv;
    hetmeter_meter *meter = argc > 1 ? hetmeter_open() : NULL;
    hetmeter_measurement *measurement = hetmeter_start(meter);
    time_marks(measurement, 10000, 200);
    time_marks(measurement, 2000000, 0);
    hetmeter_result_free(hetmeter_finish(measurement));
    hetmeter_close(meter);
    return 0;
}
