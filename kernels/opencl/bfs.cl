kernel void begin(global int *levels, global int *deepest) {
    levels[get_global_id(0)] = get_global_id(0) == 0 ? 0 : -1;
    if (get_global_id(0) == 0) *deepest = 0;
}

// Items that reach the same node all store the same level, so the race between them is harmless.
kernel void expand(int level, int degree, global const int *edges, global int *levels, global int *deepest) {
    size_t node = get_global_id(0);
    if (levels[node] != level) return;
    for (int edge = 0; edge < degree; edge++) {
        int next = edges[node * degree + edge];
        if (levels[next] >= 0) continue;
        levels[next] = level + 1;
        if (*deepest == level) *deepest = level + 1;
    }
}
