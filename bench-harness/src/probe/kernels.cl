// The probe's kernels. Macros choose one, and its types. Each stores a result that depends on all its work, so that
// the compiler can drop none.
#ifdef cl_khr_fp16
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#if WIDTH == 1
#define VECTOR SCALAR
#define LOAD(at) *(at)
#else
#define VECTOR JOIN(SCALAR, WIDTH)
#define LOAD(at) JOIN(vload, WIDTH)(0, at)
#endif
#define UNROLLED _Pragma("unroll")

#ifdef OPERATION
// Each is a pair of operations that keeps x and y in a normal range, for any number of rounds.
#define FLOAT_add(x, y) x += a, x += b
#define FLOAT_multiply(x, y) x *= a, x *= 1 / a
#define FLOAT_mad(x, y) x = x * x + b, x = x * x + b
#define FLOAT_divide(x, y) x = a / x, x = a / x
#define FLOAT_sqrt(x, y) x = sqrt(x + a), x = sqrt(x + a)
#define FLOAT_exp(x, y) x = exp(-x), x = exp(-x)
#define FLOAT_cos(x, y) x = cos(x), x = cos(x)
#define INTEGER_add(x, y) x += y, y ^= x
#define INTEGER_multiply(x, y) x *= y, y *= x
#define INTEGER_mad(x, y) x = x * y + a, y = y * x + a
#define INTEGER_divide(x, y) x = (b >> 1) / x + a, x = (b >> 1) / x + a

// CHAINS independent chains hide the latency of each operation.
kernel void probe(int rounds, float first, float second, global VECTOR *out) {
    SCALAR start[WIDTH + CHAINS + 1];
#if IS_FLOAT
    const SCALAR a = first, b = second;
    for (int i = 0; i <= WIDTH + CHAINS; i++) start[i] = 0.25f + (get_global_id(0) % 97 + i) / 256.0f;
#else
    const SCALAR a = 1000 * first, b = (long)(1000 * second);
    for (int i = 0; i <= WIDTH + CHAINS; i++) start[i] = (get_global_id(0) + i) * 0x9e3779b97f4a7c16 + 3;
#endif
    VECTOR x[CHAINS], y[CHAINS], sum = 0;
    UNROLLED for (int chain = 0; chain < CHAINS; chain++) {
        x[chain] = LOAD(start + chain), y[chain] = LOAD(start + chain + 1);
    }
    for (int round = 0; round < rounds; round++) {
        UNROLLED for (int pair = 0; pair < PAIRS; pair++) {
            UNROLLED for (int chain = 0; chain < CHAINS; chain++) OPERATION(x[chain], y[chain]);
        }
    }
    UNROLLED for (int chain = 0; chain < CHAINS; chain++) sum += x[chain] + y[chain];
    out[get_global_id(0)] = sum;
}
#endif

#if defined GLOBAL_READ || defined GLOBAL_WRITE || defined GLOBAL_COPY
// A group walks through one block, its items side by side, STRIDE elements apart.
kernel void probe(uint never, global VECTOR *restrict data, global VECTOR *restrict out) {
    size_t at = (get_group_id(0) * GROUP * SHARE + get_local_id(0) % GROUP) * STRIDE;
    VECTOR sum = 0;
    for (size_t i = 0; i < SHARE; i++, at += GROUP * STRIDE) {
#if defined GLOBAL_READ
        sum ^= data[at];
#elif defined GLOBAL_WRITE
        out[at] = (uint)at * 0x9e3779b9u;
#else
        out[at] = data[at];
#endif
    }
    uint folded = 0;
    for (int lane = 0; lane < WIDTH; lane++) folded ^= ((uint *)&sum)[lane];
    if (folded == never) out[0] = sum;
}
#endif

#if defined LOCAL_READ || defined CONSTANT_READ
#define ELEMENTS (4096 / WIDTH)
kernel void probe(int rounds, constant VECTOR *data, global VECTOR *out) {
#ifdef LOCAL_READ
    local VECTOR table[ELEMENTS];
    for (int i = get_local_id(0); i < ELEMENTS; i += GROUP) table[i] = data[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint first = get_local_id(0) * STRIDE;
#else
    constant VECTOR *table = data;
    uint first = 0;
#endif
    VECTOR sums[4] = {0, 0, 0, 0};
    for (uint round = 0; round < rounds; round++) {
        uint at = (first + 32 * round) % (ELEMENTS / 2);
        UNROLLED for (int i = 0; i < 16; i++) sums[i % 4] += table[at + i * (ELEMENTS / 32 - 1)];
    }
    out[get_global_id(0)] = sums[0] ^ sums[1] ^ sums[2] ^ sums[3];
}
#endif

#ifdef LATENCY
// Goes on where the last call stopped, so that it never finds its own path in a cache.
kernel void probe(int rounds, global const uint *data, global uint *out) {
    uint at = *out % WORDS / NODE_WORDS * NODE_WORDS;
    for (int round = 0; round < rounds; round++) at = data[at];
    *out = at;
}
#endif

#ifdef PATHS
#define PATH(number)                                                       \
    case number:                                                           \
        for (int round = 0; round < rounds; round++) {                     \
            UNROLLED for (int i = 0; i < 16; i++) x = x * x - (1.5f + number / 128.0f); \
        }                                                                  \
        break;
#define FOUR_PATHS(first) PATH((first)) PATH((first + 1)) PATH((first + 2)) PATH((first + 3))

// All paths cost the same, and neighbouring items take PATHS different ones.
kernel void probe(int rounds, global float *out) {
    float x = get_global_id(0) % 97 / 256.0f;
    switch (get_local_id(0) % PATHS) {
        FOUR_PATHS(0) FOUR_PATHS(4) FOUR_PATHS(8) FOUR_PATHS(12)
        FOUR_PATHS(16) FOUR_PATHS(20) FOUR_PATHS(24) FOUR_PATHS(28)
    }
    out[get_global_id(0)] = x;
}
#endif
