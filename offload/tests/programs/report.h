#include <stddef.h>
#include <stdio.h>

/* Prints a hash of some memory. */
static void report(const char *what, const void *data, size_t bytes) {
    unsigned long hash = 1;
    for (const unsigned char *byte = data; bytes--;) hash = (hash ^ *byte++) * 1099511628211u;
    printf("%s %016lx\n", what, hash);
}
