/*
 * A variable's record in the volume, which alone says whose it is and what it keeps. These return 0
 * or a negative errno, and are called without staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_VARIABLE_RECORD_H
#define SW_DAEMONS_STAGING_VARIABLE_RECORD_H

#include "daemons/staging/staged.h"

/* From the variable's directory. */
int traits_read(int directory_fd, struct traits *traits);

/* -ENOENT if there is no such variable. */
int traits_get(const struct key *key, struct traits *traits);

/*
 * Makes the variable if it is new. Otherwise, if it has that owner, it takes the offered type if it
 * has none, counts the offered writer, and with sets_keep takes the retention. *traits is the
 * result.
 */
int traits_claim(const struct key *key, const struct traits *offered, bool sets_keep,
                 struct traits *traits);

/* Removes the variable, unless it has a version in the volume. */
int traits_remove(const struct key *key);

/* Whether they have the same owner, type and dimensions. */
bool traits_match(const struct traits *a, const struct traits *b);

#endif
