/* PARALLEL in each thread. Only one of them sets the flag, and the others must leave it alone. */
#include "report.h"
#include <pthread.h>

enum { THREADS = 8, SHARE = 100 };
static int a[THREADS * SHARE], wanted;
static float found;
static pthread_barrier_t start;

static void *search(void *argument) {
    const long first = (long)argument * SHARE;
    pthread_barrier_wait(&start);
    for (long i = first; i < first + SHARE; i++) { /* HOT */
        if (i == wanted) found = -1;
        a[i] = i;
    }
    return 0;
}

int main(void) {
    pthread_t threads[THREADS];
    pthread_barrier_init(&start, 0, THREADS);
    for (wanted = 7; wanted < THREADS * SHARE; wanted += 3 * SHARE) {
        found = 0;
        for (long k = 0; k < THREADS; k++) pthread_create(&threads[k], 0, search, (void *)k);
        for (long k = 0; k < THREADS; k++) pthread_join(threads[k], 0);
        printf("%g\n", found);
    }
    report("a", a, sizeof a);
}
