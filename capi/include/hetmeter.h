/* Time and energy of a piece of work. Generated from capi/src; docs/regions.md explains it. */

#ifndef HETMETER_H
#define HETMETER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * A measurement that is under way.
 */
typedef struct hetmeter_measurement hetmeter_measurement;

/**
 * The sensors of the node, open for one measurement after another.
 */
typedef struct hetmeter_meter hetmeter_meter;

/**
 * An energy. Both fields are NaN where it was not measured.
 */
typedef struct {
    double joules;
    /**
     * The true value lies within this of `joules` in 90% of cases or more.
     */
    double error_joules;
} hetmeter_energy;

/**
 * How a quantity moved during the run. All fields are NaN where it was not read.
 */
typedef struct {
    double current;
    double min;
    double mean;
    double max;
} hetmeter_level;

/**
 * What one device did.
 */
typedef struct {
    /**
     * Such as "gpu0".
     */
    const char *id;
    /**
     * The model.
     */
    const char *name;
    /**
     * How its energy was found, such as "counter" or "estimated"; NULL if it has none.
     */
    const char *method;
    /**
     * "alone", "shared" or "unknown".
     */
    const char *sharing;
    /**
     * Why its energy is missing or has a gap; NULL if nothing is wrong.
     */
    const char *problem;
    /**
     * Whether its energy is in the total.
     */
    bool counted;
    hetmeter_energy energy;
    hetmeter_level power_w;
    hetmeter_level temperature_c;
    /**
     * From 0 to 1.
     */
    hetmeter_level utilisation;
    hetmeter_level frequency_hz;
    hetmeter_level memory_bytes;
} hetmeter_device;

/**
 * One occurrence of a region.
 */
typedef struct {
    const char *name;
    /**
     * From the start of the measurement.
     */
    double start_s;
    double wall_s;
    hetmeter_energy energy;
} hetmeter_region;

/**
 * All occurrences of one name. Time that they share counts once.
 */
typedef struct {
    const char *name;
    uint64_t count;
    double wall_s;
    hetmeter_energy energy;
} hetmeter_region_total;

/**
 * What a measurement found. It and all that it points to live until `hetmeter_result_free`.
 */
typedef struct {
    double wall_s;
    /**
     * The sum over the counted devices.
     */
    hetmeter_energy energy;
    /**
     * What a meter for the whole node says. It includes `energy`.
     */
    hetmeter_energy node_energy;
    /**
     * A counted device's energy is an estimate from declared power.
     */
    bool estimated;
    const hetmeter_device *devices;
    size_t device_count;
    /**
     * In the order of their ends.
     */
    const hetmeter_region *regions;
    size_t region_count;
    /**
     * In the order of first use.
     */
    const hetmeter_region_total *region_totals;
    size_t region_total_count;
} hetmeter_result;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Every figure of a result, as one of the `runs` of `hettime --json`. The text is the result's.
 * NULL gives NULL.
 *
 * # Safety
 * `result` is NULL, or came from this library and has not been freed.
 */
const char *hetmeter_result_json(const hetmeter_result *result);

/**
 * Frees a result. NULL is ignored.
 *
 * # Safety
 * `result` is NULL, or came from this library and has not been freed.
 */
void hetmeter_result_free(const hetmeter_result *result);

/**
 * Opens every sensor that the node has. It never fails: what is missing shows in the results.
 */
hetmeter_meter *hetmeter_open(void);

/**
 * Closes a meter. NULL is ignored.
 */
void hetmeter_close(hetmeter_meter *meter);

/**
 * Starts a measurement. Gives NULL if `meter` is NULL or its last one has not been finished.
 */
hetmeter_measurement *hetmeter_start(hetmeter_meter *meter);

/**
 * Begins a region in `measurement`, which may be NULL, and for the hettime that runs the program,
 * if one does. Any thread may call it. Regions may nest, repeat and overlap.
 *
 * # Safety
 * `name` is NULL or a C string.
 */
void hetmeter_begin(const hetmeter_measurement *measurement, const char *name);

/**
 * Ends the latest region of this name, preferring one that this thread began.
 *
 * # Safety
 * `name` is NULL or a C string.
 */
void hetmeter_end(const hetmeter_measurement *measurement, const char *name);

/**
 * The result so far, without single regions; the measurement goes on. NULL gives NULL.
 */
const hetmeter_result *hetmeter_so_far(const hetmeter_measurement *measurement);

/**
 * Ends and frees a measurement, and gives its result. A lagging sensor adds up to 220 ms.
 * NULL gives NULL, as does a failure to read back a long list of regions from its temporary file.
 */
const hetmeter_result *hetmeter_finish(hetmeter_measurement *measurement);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* HETMETER_H */
