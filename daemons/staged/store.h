/*
 * The staging directory in the volume; see docs/formats.md. Its directories are root's, so no user
 * can lead the daemon elsewhere. A file counts once it is readable, which it becomes when it is
 * durable. Nothing here may be called with staged.lock.
 */
#ifndef SW_STAGED_STORE_H
#define SW_STAGED_STORE_H

#include "daemons/staged/staged.h"

/* One version of one variable. */
struct shelf {
    struct key key;
    struct traits traits;
    uint64_t version;
};

/* As clients reach it. The caller frees it. */
char *store_path(const struct shelf *shelf);

/* The version's directory, made if need be. */
int store_open(const struct shelf *shelf, GError **error);

/* Makes a piece's file with its header, and returns a descriptor. Its elements go at store_offset.
 */
int store_create(const struct shelf *shelf, int directory_fd, const struct record *record,
                 GError **error);
uint64_t store_offset(uint32_t type, const struct spillway_box *box);
bool store_seal(const struct shelf *shelf, int fd, const struct spillway_box *box, GError **error);
void store_unlink(int directory_fd, const struct record *record);

/* Makes a sealed file the version's .npy. Returns its path, which the caller frees; or NULL. */
char *store_export(const struct shelf *shelf, int directory_fd, const struct record *record,
                   GError **error);

/* Only if the variable is in the volume: it gets them when it first goes there. */
bool store_set_traits(const struct key *key, const struct traits *traits, GError **error);
bool store_get_traits(const struct key *key, struct traits *traits);
bool store_set_class(const struct key *key, const struct traits *traits, const char *text,
                     GError **error);

/* Removes what was put in these versions up to the time. With all versions, the variable goes too.
 */
bool store_forget(const struct key *key, uint64_t first, uint64_t last, uint64_t until_ns,
                  GError **error);

/* Visits the pieces of these versions of one variable, or with a NULL key of all. */
typedef void store_visitor(const struct shelf *shelf, const struct record *record, void *context);
bool store_scan(const struct key *key, uint64_t first, uint64_t last, store_visitor *visit,
                void *context, GError **error);

#endif
