/* SEQUENTIAL: what is not understood, or not proved, stays as it is. */
#include "report.h"

enum { N = 500 };
struct __attribute__((packed)) packed { char tag; int value; };
struct bits { unsigned low : 3, high : 5; };
typedef int wide __attribute__((mode(DI)));
#pragma pack(push, 1)
struct squeezed { char tag; int value; };
#pragma pack(pop)
static struct packed packed[N];
static struct squeezed squeezed[N];
static struct bits bits[N];
static wide wides[N];
static __int128 huge[N];
static volatile int device[N];
static int x[N], order[N], calls;

static int next(unsigned *state) { return *state = *state * 5 + 1; }
static int pair(int a, int b) { return a - 2 * b; }
static int counted(int value) { return value + calls++; }
static int remembering(int value) { static int sum; return sum += value; }
static int recursive(int value) { return value ? 1 + recursive(value / 2) : 0; }
static double floor(double value) { calls++; return value; }

typedef struct { _Alignas(16) char byte; } Odd;
static void hidden(void) {
    static Odd odd[N];
    Odd (*x) = odd;
    for (int i = 0; i < N; i++) x[i].byte = i; /* HOST */
}

int main(void) {
    int carried = 0, scratch[2] = {0};
    hidden();
    for (int i = 0; i < N; i++) packed[i].value = i; /* HOST */
    for (int i = 0; i < N; i++) squeezed[i].value = i; /* HOST */
    for (int i = 0; i < N; i++) bits[i].high = i; /* HOST */
    for (int i = 0; i < N; i++) wides[i] = (wide)i << 40; /* HOST */
    for (int i = 0; i < N; i++) huge[i] = i; /* HOST */
    for (int i = 0; i < N; i++) device[i] = i; /* HOST */
    for (int i = 0; i < N; i++) order[i] = counted(i) % N; /* HOST */
    for (int i = 0; i < N; i++) x[order[i]] = i; /* HOST */
    for (int i = 0; i < N; i++) x[i] += remembering(i) + floor(i); /* HOST */
    for (int i = 0; i < N; i++) x[i] += recursive(i); /* HOST */
    for (int i = 0; i < N; i++) { unsigned state = i; x[i] += pair(next(&state), next(&state)); } /* HOST */
    for (int i = 0; i < N; i++) { if (i % 9 == 0) carried = i; x[i] += carried; } /* HOST */
    for (int i = 0; i < N; i++) { scratch[i % 2] = i; x[i] += scratch[0]; } /* HOST */
    for (int i = 0; i < N; i++) { x[i] += 1; i += x[i] & 1; } /* HOST */
    for (int i = 0; i < N; i++) x[i / 2] = x[i / 2] / 2 + i; /* HOST */
    for (int i = 0; i < N; i++) { if (x[i] > 5000) goto done; x[i]++; } /* HOST */
done:
#pragma omp parallel for
    for (int i = 1; i < N; i++) x[i] += x[i - 1] % 3; /* HOST: cc ignores the pragma without -fopenmp */
    report("x", x, sizeof x), report("packed", packed, sizeof packed), report("wides", wides, sizeof wides);
}
