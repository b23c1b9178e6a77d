kernel void sort_runs(int n, global const uint *keys, global uint *sorted) {
    int start = get_global_id(0) * 8;
    uint run[8];
    for (int i = 0; i < 8; i++) run[i] = start + i < n ? keys[start + i] : UINT_MAX;
#pragma unroll
    for (int round = 0; round < 8; round++)
#pragma unroll
        for (int i = round % 2; i < 7; i += 2) {
            uint least = min(run[i], run[i + 1]);
            run[i + 1] = max(run[i], run[i + 1]);
            run[i] = least;
        }
    for (int i = 0; i < 8; i++)
        if (start + i < n) sorted[start + i] = run[i];
}

// Merges neighbouring runs. Each item writes SHARE keys, and finds by bisection where their sources begin.
kernel void merge(int n, int run, global const uint *from, global uint *to) {
    int out = get_global_id(0) * SHARE, last = min(out + SHARE, n);
    while (out < last) {
        int start = out & -(2 * run), middle = min(start + run, n), end = min(middle + run, n);
        int left = max(start, out - (end - middle)), bound = min(out, middle);
        while (left < bound) {
            int probe = (left + bound) / 2;
            if (from[probe] <= from[middle + out - probe - 1]) left = probe + 1;
            else bound = probe;
        }
        for (int right = middle + out - left; out < min(last, end); out++) {
            ulong a = left < middle ? from[left] : ULONG_MAX, b = right < end ? from[right] : ULONG_MAX;
            to[out] = min(a, b);
            left += a <= b;
            right += a > b;
        }
    }
}
