/*
 * The staging directory in the volume; see docs/reference/formats.md. Its directories are root's,
 * so no user can lead the daemon elsewhere. spool.h says when a file counts. Nothing here may be
 * called with staged.lock.
 */
#ifndef SW_DAEMONS_STAGING_STORE_H
#define SW_DAEMONS_STAGING_STORE_H

#include "daemons/staging/staged.h"

/* One version of one variable. */
struct shelf {
    struct key key;
    struct traits traits;
    uint64_t version;
};

/* As clients reach it. The caller frees it. */
char *store_path(const struct shelf *shelf);

/* The version's directory, made if need be. Fails if the variable is no longer the shelf's. */
int store_open(const struct shelf *shelf, GError **error);

/* Where the elements begin in a piece's file. */
uint64_t store_offset(uint32_t type, const struct spillway_box *box);

void store_unlink(const struct shelf *shelf, const struct record *record);

/* Removes a file of a put that did not finish, so that no power failure brings it back readable. */
int store_remove_unfinished(int directory_fd, const char *name);

/* Whether a user has asked for the version to be durable, as opposed to its having spilled. */
bool store_mark_durable(const struct shelf *shelf, GError **error);
bool store_is_durable(const struct shelf *shelf);

bool store_set_class(const struct key *key, const char *text, GError **error);

/* Removes what was put in these versions up to the time. With all versions, the variable goes too.
 */
bool store_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
                  GError **error);

/* These return NULL if the volume fails. */
#define ALL_GROUPS UINT32_MAX
GArray *store_variables(uint32_t group, GError **error);         /* of struct key, in order */
GArray *store_versions(const struct key *key, GError **error);   /* of uint64_t, in order */
GArray *store_pieces(const struct shelf *shelf, GError **error); /* of struct record */

#endif
