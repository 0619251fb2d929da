/*
 * Writes one put to the volume, as a file for each part, so that it shows whole or not at all. A
 * put counts only if all its files are readable, and its first file becomes readable last. Until
 * then that file is write-only and locked, which tells a put in progress from one whose writer has
 * died. Nothing here may be called with staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_SPOOL_H
#define SW_DAEMONS_STAGING_SPOOL_H

#include "daemons/staging/store.h"

#define SPOOL_EXPORT_SUFFIX ".export"

struct spool {
    struct shelf shelf;
    struct record whole;
    GArray *parts; /* of struct record */
    guint begun;
    int directory_fd;
    int first_fd;
    int part_fd;    /* of the last that was begun, unless that is the first */
    bool is_export; /* it is no piece, but the version's .npy file */
    bool is_kept;
};

struct spool *spool_create(const struct shelf *shelf, const struct record *whole, bool is_export,
                           GError **error);

const struct record *spool_part(const struct spool *spool, guint index);

/* Makes the next part's file. Its elements go at store_offset. The descriptor stays the spool's. */
int spool_begin_part(struct spool *spool, GError **error);

/* Once all parts are written: makes them durable and visible, and sets is_kept. */
bool spool_commit(struct spool *spool, GError **error);

/* Removes the files too, unless is_kept. Takes NULL too. */
void spool_destroy(struct spool *spool);

/* Whether this is the first file of a put that nobody is writing. The descriptor then has the lock.
 */
bool spool_is_abandoned(int fd);

#endif
