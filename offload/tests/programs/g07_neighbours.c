/* GUARD: another thread writes between the loop's elements, and the process's own state must survive a driver. */
#include "report.h"
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int shared[20000], is_done;
static float thirds[1000];

static void evens(void) {
    for (int i = 0; i < 20000; i += 2) shared[i] += i; /* HOT */
}
static void divide(float by) {
    for (int i = 0; i < 1000; i++) thirds[i] = i / by; /* HOT */
}
static void *count(void *unused) {
    volatile int *odd = &shared[9999];
    int counted = 0;
    while (!__atomic_load_n(&is_done, __ATOMIC_ACQUIRE) && *odd == counted) *odd = ++counted, usleep(10);
    printf("lost: %d\n", *odd != counted);
    *odd = 0;
    return unused;
}

int main(void) {
    volatile float three = 3;
    struct sigaction action;
    srand(7), errno = EDOM;
    divide(three);
    printf("%d %d\n", errno, rand());
    for (int signal = 1; signal < 32; signal++) printf("%d", !sigaction(signal, 0, &action) && action.sa_handler == SIG_DFL);
    pthread_t thread;
    pthread_create(&thread, 0, count, 0);
    for (int round = 0; round < 20; round++) evens(), usleep(1);
    __atomic_store_n(&is_done, 1, __ATOMIC_RELEASE);
    pthread_join(thread, 0);
    fflush(stdout);
    if (!fork()) evens(), report("child", shared, sizeof shared), fflush(stdout), _exit(0);
    wait(0);
    fesetround(FE_UPWARD), divide(three), fesetround(FE_TONEAREST);
    report("shared", shared, sizeof shared), report("thirds", thirds, sizeof thirds);
}
