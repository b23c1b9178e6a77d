#include <tgmath.h>

#include "mandelbrot.h"
