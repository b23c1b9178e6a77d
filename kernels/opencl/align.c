static int least(int a, int b) { return a < b ? a : b; }

void align(int n, const unsigned char *a, const unsigned char *b, int *restrict row) {
    for (int j = 0; j < n; j++) row[j] = j + 1;
    for (int i = 0; i < n; i++)
        for (int j = 0, before = i + 1, above_before = i; j < n; j++) {
            before = least(least(row[j] + 1, above_before + (a[i] != b[j])), before + 1);
            above_before = row[j];
            row[j] = before;
        }
}
