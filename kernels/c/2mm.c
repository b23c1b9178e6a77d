/* Two dense products of n x n doubles: E = (A B) C */
#define QUICK_SIZE 96
#define HEADLINE_SIZE 1200
#include "app.h"

static void multiply(int n, const double *a, const double *b, double *product) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int k = 0; k < n; k++) sum += a[i * n + k] * b[k * n + j];
            product[i * n + j] = sum;
        }
}

static double *random_matrix(int n) {
    double *matrix = zeros(n * n, sizeof *matrix);
    for (int i = 0; i < n * n; i++) matrix[i] = random_in(0, 1);
    return matrix;
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 8, 40000);
    double *a = random_matrix(n), *b = random_matrix(n), *c = random_matrix(n);
    double *d = zeros(n * n, sizeof *d), *e = zeros(n * n, sizeof *e);
    multiply(n, a, b, d);
    multiply(n, d, c, e);
    print_hash(e, sizeof *e * n * n);
}
