/* A striped file as the command sees it through a mount, and what a volume needs to have such. */
#ifndef SW_CLI_BUFFER_STRIPES_H
#define SW_CLI_BUFFER_STRIPES_H

#include "cli/mount.h"
#include "cli/volume.h"

#define STRIPE_IS_LOST "lost"
#define STRIPE_IS_UNREACHABLE "unreachable"

struct stripe {
    uint64_t number;
    uint64_t bytes;
    struct file_state state; /* or one of the two above */
    const char *brick;       /* HOST:PATH, interned; of one replica */
};

/* The file's stripes that have bytes, in order. None for a plain file. */
GArray *stripes_list(const char *path, uint64_t *stripe_bytes);

/* Reads the members other than the number again. Fails with -ENXIO for a hole. */
int stripes_describe(const char *path, struct stripe *stripe);

/* As query_tier, for the stripe's brick. */
json_t *stripes_query(const char *path, const struct stripe *stripe, const char *question,
                      GError **error);

/* For enable and doctor. */
void stripes_check_volume(const struct volume *volume, bool enabling, json_t *problems);

#endif
