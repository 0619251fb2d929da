/* The inputs, in an SQLite database on this node. It can be rebuilt while no brick is lost. */
#ifndef SW_DAEMONS_RECOVERY_CATALOG_H
#define SW_DAEMONS_RECOVERY_CATALOG_H

#include "daemons/recovery/recoverd.h"

/* Reference-counted, and immutable once another thread can see it. */
typedef struct input {
    struct sw_gfid file;
    char *record;
    struct sw_source source;
    uint32_t owner;
    uint64_t size;
    char *version;    /* differs if the bytes may have changed */
    GArray *dentries; /* its names */
    json_t *layout;   /* only the back end interprets these two */
    GBytes *stripe_gfids;
    GBytes *sums;  /* each segment's checksum; NULL until the file has been read for them */
    char *problem; /* why it cannot be recovered, or NULL */
} input_t;

struct input *input_new(struct sw_gfid file);
void input_unref(struct input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(input_t, input_unref)

struct sw_sum input_sum(const struct input *input, uint64_t segment);

/* Whether those are the segment's bytes, by its checksum. */
bool input_matches(const struct input *input, uint64_t segment, const void *bytes);

/* The index of that name in `dentries`, or -1. */
int input_find_dentry(const struct input *input, const struct sw_dentry *dentry);

/* For messages. The caller frees it. */
char *input_name(const struct input *input);

bool catalog_open(const char *path, GError **error);
void catalog_close(void);

/* A failure of the database ends the daemon: clients then wait, rather than get a wrong answer. */
struct input *catalog_get(struct sw_gfid file);
void catalog_put(const struct input *input);
void catalog_remove(struct sw_gfid file);

bool catalog_find(const struct sw_dentry *dentry, struct sw_gfid *file);

/* The next few names in a directory, for the "list" request. */
json_t *catalog_list(struct sw_gfid directory, uint64_t after);

/* The gfids of all inputs, or with `unchecked` of those that have no checksums yet. */
GArray *catalog_files(bool unchecked);
uint64_t catalog_count(void);

/*
 * Counts the requests to search the volume for inputs; a new catalog has one. A search that
 * completes subtracts the count that it began with, so a request that came meanwhile is kept.
 */
uint64_t catalog_pending_searches(void);
void catalog_request_search(void);
void catalog_complete_searches(uint64_t count);

#endif
