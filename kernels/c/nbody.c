/* Two steps of n bodies that all attract each other */
#define QUICK_SIZE 256
#define HEADLINE_SIZE 20000
#include "app.h"

enum { STEPS = 2 };
static const float DT = 0.01f, SOFTENING = 0.01f;

typedef struct { float x, y, z; } Vector;
typedef struct { Vector position, velocity; float mass; } Body;

static Vector plus(Vector a, Vector b, float times) {
    return (Vector){a.x + times * b.x, a.y + times * b.y, a.z + times * b.z};
}

static void step(int n, const Body *now, Body *next) {
    for (int i = 0; i < n; i++) {
        Vector pull = {0, 0, 0};
        for (int j = 0; j < n; j++) {
            const Vector d = plus(now[j].position, now[i].position, -1);
            const float square = d.x * d.x + d.y * d.y + d.z * d.z + SOFTENING;
            pull = plus(pull, d, now[j].mass / (square * sqrtf(square)));
        }
        const Vector velocity = plus(now[i].velocity, pull, DT);
        next[i] = (Body){plus(now[i].position, velocity, DT), velocity, now[i].mass};
    }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 100000000);
    Body *bodies = zeros(n, sizeof *bodies), *spare = zeros(n, sizeof *spare);
    for (int i = 0; i < n; i++) {
        bodies[i].position.x = (float)random_in(-1, 1);
        bodies[i].position.y = (float)random_in(-1, 1);
        bodies[i].position.z = (float)random_in(-1, 1);
        bodies[i].mass = (float)(random_in(0.5, 1.5) / n);
    }
    for (int t = 0; t < STEPS; t += 2) {
        step(n, bodies, spare);
        step(n, spare, bodies);
    }
    print_hash(bodies, sizeof *bodies * n);
}
