/* Replaces the weak functions of s07_weak.c. */
int before(int v) { return -v; }
int by_pragma(int v) { return -v; }
int after(int v) { return -v; }
