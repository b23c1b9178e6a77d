// One path, in the subset that C and OpenCL C share.

// In (0, 1], from a linear congruential generator whose output is scrambled.
static float uniform(unsigned *state) {
    *state = *state * 1664525u + 1013904223u;
    unsigned bits = (*state ^ *state >> 15) * 0x2c1b3c6du;
    return ((bits >> 8) + 1) / 16777216.0f;
}

static float payoff(unsigned path) {
    unsigned state = path * 0x9e3779b9u;
    float price = 100, sum = 0;
    for (int day = 0; day < 32; day++) {
        float radius = sqrt(-2 * log(uniform(&state)));
        float normal = radius * cos(6.2831853f * uniform(&state));
        price *= exp(0.0001f + 0.02f * normal);
        sum += price;
    }
    return fmax(sum / 32 - 95, 0.0f);
}
