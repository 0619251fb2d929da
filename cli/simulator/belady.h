/* Belady's optimum: the cache that knows the time of every read, and so has the most hits. */
#ifndef SW_CLI_SIMULATOR_BELADY_H
#define SW_CLI_SIMULATOR_BELADY_H

#include <stdbool.h>
#include <stdint.h>

struct belady *belady_create(uint64_t slots);
void belady_destroy(struct belady *belady);

/* Whether what was last written or read at `since` is held `now`. Calls are in order of `now`. */
bool belady_holds(struct belady *belady, double since, double now);

#endif
