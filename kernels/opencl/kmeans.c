#include <string.h>

enum { AXES = 8, CENTRES = 16 };

static int nearest(const int *point, int by_axis[AXES][CENTRES]) {
    int distances[CENTRES] = {0}, best = 0x7fffffff;
    for (int axis = 0; axis < AXES; axis++)
#pragma GCC unroll 1
        for (int centre = 0; centre < CENTRES; centre++) {
            int apart = by_axis[axis][centre] - point[axis];
            distances[centre] += apart * apart;
        }
    for (int centre = 0; centre < CENTRES; centre++) {
        int rank = distances[centre] * CENTRES + centre;
        best = rank < best ? rank : best;
    }
    return best % CENTRES;
}

void kmeans(long n, long rounds, const int *points, int *centres, unsigned char *labels) {
    memcpy(centres, points, AXES * CENTRES * sizeof *centres);
    while (rounds--) {
        int by_axis[AXES][CENTRES], sums[CENTRES][AXES] = {{0}}, counts[CENTRES] = {0};
        for (int i = 0; i < AXES * CENTRES; i++) by_axis[i % AXES][i / AXES] = centres[i];
        for (long point = 0; point < n; point++) {
            int centre = labels[point] = nearest(points + AXES * point, by_axis);
            for (int axis = 0; axis < AXES; axis++) sums[centre][axis] += points[AXES * point + axis];
            counts[centre]++;
        }
        for (int i = 0; i < AXES * CENTRES; i++)
            if (counts[i / AXES]) centres[i] = sums[i / AXES][i % AXES] / counts[i / AXES];
    }
}
