void bfs(long n, long degree, const int *edges, int *levels, int *queue) {
    for (long node = 0; node < n; node++) levels[node] = -1;
    levels[0] = queue[0] = 0;
    for (long head = 0, tail = 1; head < tail; head++)
        for (long edge = 0; edge < degree; edge++) {
            int next = edges[queue[head] * degree + edge];
            if (levels[next] >= 0) continue;
            levels[next] = levels[queue[head]] + 1;
            queue[tail++] = next;
        }
}
