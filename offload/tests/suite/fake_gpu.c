/* Stands before the OpenCL library and makes its CPU device as unforgiving as a GPU: the device has memory of its
   own, and runs work items backwards. FAIL=launch:N or FAIL=read:N fails the Nth such call; FAIL=memory:N leaves
   the device N bytes; FAIL=build:1 refuses every program. With KEEP_CPU it stays a CPU. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), #name))
enum { DEVICE_TYPE = 0x1000, GLOBAL_MEM_SIZE = 0x101F, TYPE_GPU = 4, OUT_OF_HOST_MEMORY = -6, INVALID_QUEUE = -36 };

static long failure(const char *kind) {
    const char *wish = getenv("FAIL");
    return wish && !strncmp(wish, kind, strlen(kind)) ? atol(wish + strlen(kind) + 1) : 0;
}

int clGetDeviceInfo(void *device, unsigned what, size_t size, uint64_t *value, size_t *needed) {
    const int status = REAL(clGetDeviceInfo)(device, what, size, value, needed);
    if (value && what == DEVICE_TYPE && !getenv("KEEP_CPU")) *value = TYPE_GPU;
    if (value && what == GLOBAL_MEM_SIZE && failure("memory")) *value = failure("memory");
    return status;
}

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts, const size_t *sizes, int *status) {
    const char *first = failure("build") ? "#error refused\n" : "#define get_global_id(d) (get_global_size(d) - 1 - get_global_id(d))\n";
    return REAL(clCreateProgramWithSource)(context, count + 1, (const char *[]){first, texts[0]}, (size_t[]){strlen(first), sizes[0]}, status);
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, void *offset, void *global, void *local,
                           unsigned waits, void *events, void *event) {
    static long calls;
    if (++calls == failure("launch")) return INVALID_QUEUE;
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, waits, events, event);
}

int clEnqueueReadBuffer(void *queue, void *buffer, unsigned blocks, size_t offset, size_t size, void *to,
                        unsigned waits, void *events, void *event) {
    static long calls;
    if (++calls == failure("read")) return OUT_OF_HOST_MEMORY;
    return REAL(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, to, waits, events, event);
}
