/* The way down to a variable's directory in the volume. For store.c and scan.c. */
#ifndef SW_STAGED_DIRECTORIES_H
#define SW_STAGED_DIRECTORIES_H

#include "daemons/staged/staged.h"

#define STAGING_DIRECTORY "staging"
#define TRAITS_LINK ".variable"

/* These return a descriptor or a negative errno. Without traits, nothing is made. */
int directory_of_all(bool create);
int directory_of(const struct key *key, const struct traits *traits);
int directory_enter(int parent_fd, const char *name, bool create);

int traits_write(int directory_fd, const struct traits *traits);
int traits_read(int directory_fd, struct traits *traits);

/* For an error from anything in the volume. */
bool refuse_store(GError **error, int rc, const char *action);

#endif
