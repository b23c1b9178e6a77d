// Each item fills one tile of 32 × 32 on an anti-diagonal. Only the tiles' edges are stored: the row below them,
// and for each row of tiles the column on the right with the corner above it.
kernel void tile(int diagonal, global const uchar *a, global const uchar *b, global int *last_row,
                 global int *last_columns) {
    int top = 32 * get_global_id(0), left = 32 * diagonal - top, row[32];
    global int *edge = last_columns + 33 * get_global_id(0);
    for (int j = 0; j < 32; j++) row[j] = top ? last_row[left + j] : left + j + 1;
    int corner = left ? edge[0] : top;
    edge[0] = row[31];
    for (int i = 0; i < 32; i++) {
        int before = left ? edge[i + 1] : top + i + 1, above_before = corner;
        corner = before;
        for (int j = 0; j < 32; j++) {
            before = min(min(row[j] + 1, above_before + (a[top + i] != b[left + j])), before + 1);
            above_before = row[j];
            row[j] = before;
        }
        edge[i + 1] = before;
    }
    for (int j = 0; j < 32; j++) last_row[left + j] = row[j];
}
