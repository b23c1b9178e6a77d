kernel void follow(int n, global const int *next, global int *order) {
    for (int i = 0, node = 0; i < n; i++) order[i] = node = next[node];
}
