// Turns random numbers into one cycle through all nodes, by putting each node after a random earlier one.
void link_in_one_cycle(long n, int *next) {
    next[0] = 0;
    for (long node = 1; node < n; node++) {
        long earlier = next[node] % node;
        next[node] = next[earlier];
        next[earlier] = node;
    }
}
