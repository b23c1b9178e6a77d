double2 times(double2 a, double2 b) { return (double2)(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }

kernel void make_twiddles(long n, global double2 *twiddles) {
    double angle = -2 * M_PI * get_global_id(0) / n;
    twiddles[get_global_id(0)] = (double2)(cos(angle), sin(angle));
}

// Joins transforms of length `span` four at a time.
kernel void pass(uint span, global const double2 *twiddles, global const double2 *from, global double2 *to) {
    uint i = get_global_id(0), quarter = get_global_size(0), k = i & (span - 1);
    double2 w = twiddles[k * (quarter >> (31 - clz(span)))], w2 = times(w, w);
    double2 a = from[i], b = times(from[i + quarter], w);
    double2 c = times(from[i + 2 * quarter], w2), d = times(from[i + 3 * quarter], times(w, w2));
    double2 turned = (double2)(b.y - d.y, d.x - b.x);
    to += 4 * (i - k) + k;
    to[0] = a + c + (b + d);
    to[span] = a - c + turned;
    to[2 * span] = a + c - (b + d);
    to[3 * span] = a - c - turned;
}
