#include <tgmath.h>

#include "montecarlo.h"
