/* Stands in for libnvidia-ml.so.1. Card N is the file $FAKE_NVML/N, of `key value` lines, and is
 * read anew at every call:
 *   watts W     its steady power            log W     it has a power log, which shows W
 *   counter 1   it has an energy counter    pid P     a process holds it (any number)
 *   lost 1      every read fails            hang 1    every read blocks */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { OK = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, TOO_SMALL = 7, LOST = 15, SLICE = 100 };
typedef intptr_t card; /* its index + 1; that + SLICE for its one MIG slice */

static int values(card c, const char *key, double *found, int most) {
    char path[4096], name[32];
    snprintf(path, sizeof path, "%s/%d", getenv("FAKE_NVML"), (int)c - 1);
    FILE *file = fopen(path, "r");
    int count = 0;
    for (double number; file && count < most && fscanf(file, "%31s %lf", name, &number) == 2;)
        if (!strcmp(name, key))
            found[count++] = number;
    if (file)
        fclose(file);
    return count;
}

static double value(card c, const char *key) {
    double found = 0;
    values(c, key, &found, 1);
    return found;
}

static int state(card c, const char *ability) {
    while (value(c, "hang"))
        sleep(1);
    return value(c, "lost") ? LOST : value(c, ability) ? OK : NOT_SUPPORTED;
}

static uint64_t microseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000ull + time.tv_nsec / 1000;
}

int nvmlInit_v2(void) { return OK; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, card *c) { return *c = index + 1, OK; }
int nvmlDeviceGetName(card c, char *name) { return sprintf(name, "Fake %s", c ? "GPU" : ""), OK; }
int nvmlDeviceGetUUID(card c, char *id) { return sprintf(id, "%s-%da-0", c > SLICE ? "MIG" : "GPU", (int)c % SLICE - 1), OK; }
int nvmlDeviceGetPciInfo_v3(card c, char *info) { return sprintf(info + 36, "00000000:%02X:00.0", (int)c + 9), OK; }
int nvmlDeviceGetArchitecture(card c, unsigned *generation) { return *generation = value(c, "log") ? 9 : 4, OK; }
int nvmlDeviceGetMaxMigDeviceCount(card c, unsigned *count) { return *count = c ? 2 : 0, OK; }
int nvmlDeviceGetMigDeviceHandleByIndex(card c, unsigned index, card *slice) { return *slice = c + SLICE, index ? OK : NOT_FOUND; }
int nvmlDeviceGetPowerUsage(card c, unsigned *mw) { return *mw = value(c, "watts") * 1000, state(c, "watts"); }
int nvmlDeviceGetTemperature(card c, int sensor, unsigned *degrees) { return *degrees = 50 + sensor, state(c, "watts"); }

int nvmlDeviceGetCount_v2(unsigned *count) {
    for (*count = 0; value(*count + 1, "watts");)
        ++*count;
    return OK;
}

int nvmlDeviceGetTotalEnergyConsumption(card c, uint64_t *mj) {
    *mj = microseconds(CLOCK_MONOTONIC) / 100000 * 100 * value(c, "watts");
    return state(c, "counter");
}

int nvmlDeviceGetSamples(card c, int kind, uint64_t since, int *type, unsigned *count, uint64_t (*samples)[2]) {
    uint64_t latest = microseconds(CLOCK_REALTIME) / 20000 * 20000, milliwatts = value(c, "log") * 1000;
    *type = 1, *count = 119;
    for (unsigned i = 0; samples && i < *count; i++)
        samples[i][0] = latest - (*count - 1 - i) * 20000, samples[i][1] = milliwatts;
    return kind || since ? NOT_SUPPORTED : state(c, "log");
}

int nvmlDeviceGetComputeRunningProcesses_v3(card c, unsigned *count, uint64_t (*processes)[3]) {
    double pids[8];
    unsigned room = *count;
    *count = values(c, "pid", pids, 8);
    if (*count > room)
        return TOO_SMALL;
    for (unsigned i = 0; i < *count; i++)
        processes[i][0] = pids[i], processes[i][1] = 1 << 20;
    return OK;
}
