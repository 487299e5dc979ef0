#ifndef STIPEND_CHECKED_H
#define STIPEND_CHECKED_H

#include <stdlib.h>

static inline void *checked(void *allocation) {
    if (!allocation)
        abort();
    return allocation;
}

#endif
