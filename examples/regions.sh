#!/bin/sh
# hettime -- examples/regions.sh
mark() { echo "$@" >>"${HETTIME_MARKS:-/dev/null}"; }

mark begin compress
head -c 20000000 /dev/zero | gzip >/dev/null
mark end compress
