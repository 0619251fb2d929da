#include "client/preload/small_writes.h"

#include "lib/common/io.h"

#include <stdatomic.h>

#define WORTHWHILE_BYTES SW_MIB

static _Atomic size_t counts[1024];

static void
set(int fd, size_t count)
{
    atomic_store_explicit(&counts[(unsigned)fd % SW_COUNT(counts)], count, memory_order_relaxed);
}

bool
small_writes_count(int fd, size_t length)
{
    size_t count = counts[(unsigned)fd % SW_COUNT(counts)];

    if (count < WORTHWHILE_BYTES)
        set(fd, count + length);
    return count >= WORTHWHILE_BYTES && length > 0;
}

void
small_writes_enable(int fd)
{
    set(fd, WORTHWHILE_BYTES);
}

void
small_writes_disable(int fd)
{
    set(fd, 0);
}
