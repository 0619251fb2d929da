/* Visits a base file's stripe files through the volume, many at a time. */
#ifndef SW_DAEMONS_BUFFER_STRIPE_SURVEY_H
#define SW_DAEMONS_BUFFER_STRIPE_SURVEY_H

#include "daemons/buffer/volume.h"
#include "lib/buffer/pfs/assembly.h"

struct stripe {
    uint64_t number;
    enum sw_stripe_presence presence;
    int error;

    /* From survey_read. */
    struct sw_gfid gfid;
    struct sw_stripe_status status;
    uint64_t assembly; /* onto which its copy is a window; or 0 */
};

struct survey {
    struct mover *mover;
    struct sw_gfid file;
    GArray *stripes; /* in order */
    glfs_object_t *directory;
    int hidden_fd;
};

#define AUTO_SURVEY __attribute__((cleanup(survey_end))) struct survey

/* Lists the stripes that the layout and the map at that path allow for. */
int survey_begin(struct survey *survey, struct mover *mover, struct sw_gfid file, const char *path,
                 const struct sw_stripe_layout *layout);
int survey_begin_claimed(struct survey *survey, struct mover *mover);
void survey_end(struct survey *survey);

/*
 * Calls `visit` for those that `is_wanted`, which may be NULL, and returns the first error. The
 * last stripe is visited after all others. `object` is NULL for a file that is missing.
 */
struct survey_pass {
    bool (*is_wanted)(const struct stripe *stripe, const void *context);
    int (*visit)(const struct survey *survey, struct stripe *stripe, glfs_object_t *object,
                 const void *context);
    const void *context;
};

int survey_run(struct survey *survey, struct survey_pass pass);

/* Reads each stripe's status, and gives it the claimed base file's label if it has another. */
int survey_read(struct survey *survey);

/* -ENOTCONN if a replica set is down, since its files then look missing. */
int survey_check_bricks(struct mover *mover);

#endif
