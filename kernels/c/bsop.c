/* Value at risk: 64 European options priced by Black-Scholes in each of n market scenarios */
#define QUICK_SIZE 2048
#define HEADLINE_SIZE 600000
#include "app.h"

enum { STOCKS = 8, OPTIONS = 64 };
static const double RATE = 0.03, HORIZON = 10.0 / 250;

typedef struct { double price, volatility; } Stock;
typedef struct { int stock, is_call; double strike, expiry, quantity; } Option;

static double normal_below(double x) { return 0.5 * erfc(-x / sqrt(2.0)); }

static double option_price(const Option *option, double spot, double volatility, double years) {
    const double spread = volatility * sqrt(years), discounted = option->strike * exp(-RATE * years);
    const double d1 = log(spot / discounted) / spread + spread / 2;
    const double call = spot * normal_below(d1) - discounted * normal_below(d1 - spread);
    return option->is_call ? call : call - spot + discounted;
}

static void revalue(int n, const Stock *stocks, const Option *options, const double *shocks, double *values) {
    for (int scenario = 0; scenario < n; scenario++) {
        double value = 0;
        for (int k = 0; k < OPTIONS; k++) {
            const Stock stock = stocks[options[k].stock];
            const double drift = (RATE - stock.volatility * stock.volatility / 2) * HORIZON;
            const double shock = stock.volatility * sqrt(HORIZON) * shocks[scenario * STOCKS + options[k].stock];
            const double spot = stock.price * exp(drift + shock);
            value += options[k].quantity * option_price(&options[k], spot, stock.volatility, options[k].expiry - HORIZON);
        }
        values[scenario] = value;
    }
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(int argc, char **argv) {
    const int n = size_from(argc, argv, 100, 200000000);
    Stock stocks[STOCKS];
    Option options[OPTIONS];
    double *shocks = zeros(n * STOCKS, sizeof *shocks), *values = zeros(n, sizeof *values);
    for (int k = 0; k < STOCKS; k++) {
        stocks[k].price = random_in(80, 120);
        stocks[k].volatility = random_in(0.1, 0.5);
    }
    for (int k = 0; k < OPTIONS; k++) options[k] = (Option){k % STOCKS, k % 3 > 0, random_in(80, 120), 0.25 + k / 32.0, 1 + k % 5};
    for (int i = 0; i < n * STOCKS; i++) {
        const double radius = sqrt(-2 * log(1 - random_in(0, 1)));
        shocks[i] = radius * cos(random_in(0, 6.283185307179586));
    }
    revalue(n, stocks, options, shocks, values);
    qsort(values, n, sizeof *values, ascending);
    printf("99%% value at risk %.6f\n", values[n / 2] - values[n / 100]);
}
