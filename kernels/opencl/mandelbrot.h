// One pixel, in the subset that C and OpenCL C share. Each fma is spelled out, so that all devices round alike.
static int iterations(float column, float row, float spacing) {
    float c_re = fma(column, spacing, -2.0f), c_im = fma(row, spacing, -1.25f), re = 0, im = 0;
    int count = 0;
    for (; count < 256 && fma(re, re, im * im) <= 4; count++) {
        float next = fma(re, re, fma(-im, im, c_re));
        im = fma(re + re, im, c_im);
        re = next;
    }
    return count;
}
