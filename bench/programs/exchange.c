/*
 * exchange BYTES STEPS
 *
 * Prints "warm" for each step, with the seconds that these take on one buffer: a memcpy, a put, a
 * view and its release, and a get. The memcpy goes to three buffers in turn, as the puts do with
 * two versions kept. Then "new" for puts with no retention, with the seconds of a memcpy and of the
 * put. Since all versions are kept, each memcpy has a target of its own, whose pages exist already.
 *
 * Two more kinds of line show what a put cannot avoid. "echo" has the seconds of a memcpy, and of a
 * bare round trip to another thread after it. "pages" has those of getting as many new pages.
 */
#include "lib/common/io.h"
#include "lib/staging/spillway-staging.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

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

static void
require(bool has_worked)
{
    if (!has_worked) {
        perror("exchange");
        exit(1);
    }
}

static char *
map_new_pages(uint64_t bytes)
{
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    require(memory != MAP_FAILED && madvise(memory, bytes, MADV_HUGEPAGE) == 0);
    return memory;
}

static char *
map_used_pages(uint64_t bytes)
{
    return memset(map_new_pages(bytes), 1, bytes);
}

/* A virtual machine's host takes idle memory away, and is slow to give it back. */
static void
warm_free_memory(uint64_t bytes)
{
    (void)munmap(map_used_pages(bytes), bytes);
}

static void *
echo(void *argument)
{
    const int *fd = argument;
    char byte;

    while (read(*fd, &byte, 1) == 1)
        require(write(*fd, &byte, 1) == 1);
    return NULL;
}

static void
time_round_trips(char *buffers, uint64_t bytes, uint64_t steps)
{
    int fds[2];
    pthread_t thread;
    char byte = 0;

    require(socketpair(AF_UNIX, SOCK_STREAM, 0, fds) == 0);
    require(pthread_create(&thread, NULL, echo, &fds[1]) == 0);
    for (uint64_t step = 0; step < steps; step++) {
        lap(0);
        memcpy(buffers + (1 + step % (KEPT + 1)) * bytes, buffers, bytes);
        double copy_seconds = lap(0);

        require(write(fds[0], &byte, 1) == 1 && read(fds[0], &byte, 1) == 1);
        printf("echo %.9f %.9f\n", copy_seconds, lap(0));
    }
    close(fds[0]);
    pthread_join(thread, NULL);
    close(fds[1]);
}

static void
time_new_pages(uint64_t bytes, uint64_t steps)
{
    warm_free_memory(steps * bytes);
    char *memory = map_new_pages(steps * bytes);

    for (uint64_t step = 0; step < steps; step++) {
        lap(0);
        require(madvise(memory + step * bytes, bytes, MADV_POPULATE_WRITE) == 0);
        printf("pages %.9f\n", lap(0));
    }
    (void)munmap(memory, steps * bytes);
}

static void
put_without_retention(spillway_staging *staging, const char *data, uint64_t bytes, uint64_t steps)
{
    struct spillway_box box = {1, {0}, {bytes}};
    char *targets = map_used_pages(steps * bytes);

    warm_free_memory((steps + 2) * bytes);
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
    time_round_trips(buffers, bytes, steps);
    uint64_t new_steps = sw_min(WARM_UP + steps, MAX_NEW_BYTES / bytes);
    time_new_pages(bytes, new_steps);
    put_without_retention(staging, buffers, bytes, new_steps);
    lap(spillway_staging_delete(staging, "warm", SPILLWAY_ALL_VERSIONS));
    lap(spillway_staging_delete(staging, "new", SPILLWAY_ALL_VERSIONS));
    spillway_staging_detach(staging);
    free(buffers);
    return 0;
}
