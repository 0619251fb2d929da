/* The way down to a variable's directory in the volume. */
#ifndef SW_DAEMONS_STAGING_DIRECTORIES_H
#define SW_DAEMONS_STAGING_DIRECTORIES_H

#include "daemons/staging/staged.h"

#define STAGING_DIRECTORY "staging"

/* These return a descriptor or a negative errno. */
int directory_of_all(bool create);
int directory_of_group(uint32_t group, bool create);
int directory_of(const struct key *key, bool create);
int directory_enter(int parent_fd, const char *name, bool create);

/* Waits for a lock that holds among all nodes, until the descriptor is closed. */
int directory_lock(int directory_fd);

/* A version's directory. The caller frees the name. */
char *version_name(uint64_t version);

/* Whether the name is that of a version, followed by the suffix. */
bool version_parse(const char *name, const char *suffix, uint64_t *version);

/* Turns the error for something that has been removed into 0. */
int unless_gone(int rc);

/* For an error from anything in the volume. */
bool refuse_store(GError **error, int rc, const char *action);

#endif
