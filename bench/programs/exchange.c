/*
 * exchange BYTES STEPS
 *
 * Prints "warm" for each step, with the seconds that these take on one buffer: a memcpy, a put, a
 * view and its release, and a get. The memcpy goes to three buffers in turn, as the puts do with
 * two versions kept. Then "new" for puts with no retention, with the seconds of a memcpy and of the
 * put. Since all versions are kept, each memcpy has a target of its own, whose pages exist already.
 */
#include "lib/common/io.h"
#include "lib/staging/spillway-staging.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define KEPT 2
#define WARM_UP (KEPT + 2)
#define MAX_NEW_BYTES (4 * SW_GIB)

static uint64_t clock_ns;

static double
lap(int result)
{
    uint64_t start_ns = clock_ns;

    if (result < 0) {
        (void)fprintf(stderr, "exchange: %s\n", spillway_staging_error());
        exit(1);
    }
    clock_ns = sw_now_ns();
    return sw_seconds(clock_ns - start_ns);
}

static char *
map_used_pages(uint64_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (memory == MAP_FAILED || madvise(memory, bytes, MADV_HUGEPAGE) < 0) {
        perror("exchange");
        exit(1);
    }
    return memset(memory, 1, bytes);
}

static void
put_without_retention(spillway_staging *staging, const char *data, uint64_t bytes, uint64_t steps)
{
    struct spillway_box box = {1, {0}, {bytes}};
    char *targets = map_used_pages(steps * bytes);

    /* A virtual machine's host takes idle memory away, and is slow to give it back. */
    (void)munmap(map_used_pages((steps + 2) * bytes), (steps + 2) * bytes);
    for (uint64_t step = 0; step < steps; step++) {
        lap(0);
        memcpy(targets + step * bytes, data, bytes);
        double copy_seconds = lap(0);
        double put_seconds =
            lap(spillway_staging_put(staging, "new", step, SPILLWAY_UINT8, &box, data, 0));

        if (step >= KEPT)
            printf("new %.9f %.9f\n", copy_seconds, put_seconds);
    }
    (void)munmap(targets, steps * bytes);
}

int
main(int argc, char **argv)
{
    uint64_t bytes = argc == 3 ? strtoull(argv[1], NULL, 10) : 0;
    uint64_t steps = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
    struct spillway_box box = {1, {0}, {bytes}};
    char *buffers = bytes && steps ? aligned_alloc(SW_PAGE_BYTES, (KEPT + 2) * bytes) : NULL;
    spillway_staging *staging;

    if (!buffers) {
        (void)fputs("Usage: exchange BYTES STEPS\n", stderr);
        return 2;
    }
    memset(buffers, 1, (KEPT + 2) * bytes);
    lap(spillway_staging_attach("exchange", &staging));
    lap(spillway_staging_retain(staging, "warm", KEPT));
    for (uint64_t step = 0; step < WARM_UP + steps; step++) {
        char *target = buffers + (1 + step % (KEPT + 1)) * bytes;
        const struct spillway_view *view;
        double seconds[4];

        lap(0);
        memcpy(target, buffers, bytes);
        seconds[0] = lap(0);
        seconds[1] =
            lap(spillway_staging_put(staging, "warm", step, SPILLWAY_UINT8, &box, buffers, 0));
        int rc = spillway_staging_view(staging, "warm", step, SPILLWAY_UINT8, &box, 0, &view);
        spillway_staging_release(rc == 0 ? view : NULL);
        seconds[2] = lap(rc);
        seconds[3] =
            lap(spillway_staging_get(staging, "warm", step, SPILLWAY_UINT8, &box, target, 0));
        if (step >= WARM_UP)
            printf("warm %.9f %.9f %.9f %.9f\n", seconds[0], seconds[1], seconds[2], seconds[3]);
    }
    put_without_retention(staging, buffers, bytes, sw_min(WARM_UP + steps, MAX_NEW_BYTES / bytes));
    lap(spillway_staging_delete(staging, "warm", SPILLWAY_ALL_VERSIONS));
    lap(spillway_staging_delete(staging, "new", SPILLWAY_ALL_VERSIONS));
    spillway_staging_detach(staging);
    free(buffers);
    return 0;
}
