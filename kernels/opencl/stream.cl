#define I get_global_id(0)

kernel void copy(global const double *a, global double *c) { c[I] = a[I]; }

kernel void scale(double factor, global const double *c, global double *b) { b[I] = factor * c[I]; }

kernel void add(global const double *a, global const double *b, global double *c) { c[I] = a[I] + b[I]; }

kernel void triad(double factor, global const double *b, global const double *c, global double *result) {
    result[I] = b[I] + factor * c[I];
}
