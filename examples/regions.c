/* Measures itself, and shows its regions to hettime too:
 *   cc regions.c $(pkg-config --cflags --libs hetmeter) && ./a.out && hettime ./a.out */
#include <hetmeter.h>
#include <math.h>
#include <stdio.h>

int main(void) {
    hetmeter_meter *meter = hetmeter_open();
    hetmeter_measurement *measurement = hetmeter_start(meter);

    volatile double sum = 0;
    for (int step = 0; step < 3; step++) {
        hetmeter_begin(measurement, "solve"); /* with NULL, only hettime is told */
        for (int i = 1; i < 5000000; i++)
            sum += 1.0 / i;
        hetmeter_end(measurement, "solve");
    }

    const hetmeter_result *result = hetmeter_finish(measurement);
    if (!result)
        return 1;
    for (size_t i = 0; i < result->region_count; i++) {
        const hetmeter_region *region = &result->regions[i];
        if (isnan(region->energy.joules))
            printf("%s: %.3f s, energy not measured\n", region->name, region->wall_s);
        else
            printf("%s: %.3f s, %.2f ± %.2f J\n", region->name, region->wall_s, region->energy.joules,
                   region->energy.error_joules);
    }
    hetmeter_result_free(result);
    hetmeter_close(meter);
    return 0;
}
