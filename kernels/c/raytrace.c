/* Renders n x n pixels, intersecting each ray with all of 512 spheres */
#define QUICK_SIZE 32
#define HEADLINE_SIZE 1800
#include "app.h"

enum { SPHERES = 512 };

typedef struct { double x, y, z; } Vector;
typedef struct { Vector centre; double radius, brightness; } Sphere;

static double dot(Vector a, Vector b) { return a.x * b.x + a.y * b.y + a.z * b.z; }

/* How far from the camera, which is at the origin, a ray meets a sphere. */
static double distance_to(const Sphere *sphere, Vector ray) {
    const double along = dot(ray, sphere->centre);
    const double inside = along * along - dot(sphere->centre, sphere->centre) + sphere->radius * sphere->radius;
    return inside > 0 ? along - sqrt(inside) : INFINITY;
}

static void render(int n, const Sphere *scene, float *image) {
    for (int y = 0; y < n; y++)
        for (int x = 0; x < n; x++) {
            const Vector through = {(x + 0.5) / n - 0.5, (y + 0.5) / n - 0.5, 1}, light = {0.48, -0.6, -0.64};
            const double length = sqrt(dot(through, through));
            const Vector ray = {through.x / length, through.y / length, through.z / length};
            double nearest = INFINITY, shade = 0;
            for (int k = 0; k < SPHERES; k++) {
                const double distance = distance_to(&scene[k], ray);
                if (distance < nearest) {
                    const double facing = (distance * dot(ray, light) - dot(scene[k].centre, light)) / scene[k].radius;
                    nearest = distance;
                    shade = scene[k].brightness * (0.2 + 0.8 * fmax(facing, 0));
                }
            }
            image[y * n + x] = (float)shade;
        }
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 46000);
    Sphere *scene = zeros(SPHERES, sizeof *scene);
    float *image = zeros(n * n, sizeof *image);
    for (int k = 0; k < SPHERES; k++) {
        scene[k].centre.x = random_in(-10, 10);
        scene[k].centre.y = random_in(-10, 10);
        scene[k].centre.z = random_in(15, 30);
        scene[k].radius = random_in(0.2, 0.8);
        scene[k].brightness = random_in(0.3, 1);
    }
    render(n, scene, image);
    print_hash(image, sizeof *image * n * n);
}
