/* Stands in for libcuda.so.1: two cards, of which the process uses the second, with 0.2 s queued. */
#include <unistd.h>

static long current;
static int queued;

void queue_work(void) { queued = 1; }
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDeviceGet(int *card, int index) { return *card = index, 0; }
int cuDevicePrimaryCtxGetState(int card, int *flags, int *active) { return *flags = 0, *active = card == 1, 0; }
int cuDevicePrimaryCtxRelease_v2(int card) { return card != 1; }
int cuCtxPushCurrent_v2(long context) { return current = context, 0; }
int cuCtxPopCurrent_v2(long *context) { return *context = current, current = 0, 0; }

int cuDevicePrimaryCtxRetain(long *context, int card) {
    if (card != 1)
        _exit(9); /* that would make a context on a card that the program does not use */
    return *context = 7, 0;
}

int cuCtxSynchronize(void) {
    if (current == 7 && queued)
        usleep(200000), queued = 0;
    return 0;
}
