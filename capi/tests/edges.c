/* Null pointers, a second measurement, threads, and a counter that the test moves by 12 J. */
#include <assert.h>
#include <hetmeter.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void *work(void *measurement) {
    for (int i = 0; i < 1000; i++) {
        hetmeter_begin(measurement, "thread \xff");
        hetmeter_end(measurement, "thread \xff");
    }
    return NULL;
}

int main(int argc, char **argv) {
    assert(argc == 3);
    hetmeter_begin(NULL, NULL);
    assert(!hetmeter_start(NULL) && !hetmeter_finish(NULL) && !hetmeter_so_far(NULL) && !hetmeter_result_json(NULL));
    hetmeter_result_free(NULL);
    hetmeter_close(NULL);

    hetmeter_meter *meter = hetmeter_open();
    hetmeter_measurement *measurement = hetmeter_start(meter);
    assert(!hetmeter_start(meter));
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, work, measurement);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    usleep(150000);
    assert(rename(argv[1], argv[2]) == 0);
    usleep(150000);
    const hetmeter_result *early = hetmeter_so_far(measurement), *result = hetmeter_finish(measurement);

    assert(early->wall_s < result->wall_s && result->wall_s > 0.3);
    assert(fabs(result->energy.joules - 12) < 0.5 && isnan(result->node_energy.joules));
    assert(!strcmp(result->devices[0].id, "cpu0") && result->devices[0].counted);
    assert(!strcmp(result->devices[0].method, "counter") && isnan(result->devices[0].temperature_c.max));
    assert(result->region_count == 4000 && result->region_total_count == 1);
    assert(result->region_totals[0].count == 4000 && !strcmp(result->regions[3999].name, "thread \uFFFD"));
    assert(strstr(hetmeter_result_json(result), "\"region_totals\""));
    hetmeter_result_free(early);
    hetmeter_result_free(result);

    hetmeter_result_free(hetmeter_finish(hetmeter_start(meter)));
    hetmeter_close(meter);
    return 0;
}
