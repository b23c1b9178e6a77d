#include "montecarlo.h"

kernel void simulate(global float *payoffs) { payoffs[get_global_id(0)] = payoff(get_global_id(0)); }
