/* The inputs, in an SQLite database on this node. It can be rebuilt while no brick is lost. */
#ifndef SW_DAEMONS_RECOVERY_CATALOG_H
#define SW_DAEMONS_RECOVERY_CATALOG_H

#include "daemons/recovery/recoverd.h"

/* Counted, and not changed once it is shared. */
typedef struct input {
    struct sw_gfid file;
    char *record;
    struct sw_source source;
    uint32_t owner;
    uint64_t size;
    char *version;  /* differs if the bytes may have changed */
    GArray *places; /* its names */
    json_t *layout; /* these two are the back end's */
    GBytes *pieces;
    GBytes *sums;  /* NULL until it has been read back */
    char *problem; /* why it cannot be recovered, or NULL */
} input_t;

struct input *input_new(struct sw_gfid file);
struct input *input_ref(struct input *input);
void input_unref(struct input *input);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(input_t, input_unref)

struct sw_sum input_sum(const struct input *input, uint64_t stripe);

/* Whether those are the stripe's bytes, by its checksum. */
bool input_matches(const struct input *input, uint64_t stripe, const void *bytes);

/* The index of that name among its places, or -1. */
int input_find_place(const struct input *input, const struct sw_dentry *place);

/* For messages. The caller frees it. */
char *input_name(const struct input *input);

bool catalog_open(const char *path, GError **error);
void catalog_close(void);

/* A failure of the database ends the daemon: clients then wait, rather than get a wrong answer. */
struct input *catalog_get(struct sw_gfid file);
void catalog_put(const struct input *input);
void catalog_drop(struct sw_gfid file);

bool catalog_find(const struct sw_dentry *place, struct sw_gfid *file);

/* The next few names in a directory, for the "list" request. */
json_t *catalog_list(struct sw_gfid directory, uint64_t after);

/* The gfids of all inputs, or of those that still have to be read back. */
GArray *catalog_files(bool unchecked);
uint64_t catalog_count(void);

/*
 * How often a search of the volume has been asked for; a new catalog asks for one. A complete
 * search settles the number that it began with, and leaves those that came meanwhile.
 */
uint64_t catalog_searches_wanted(void);
void catalog_want_search(void);
void catalog_note_search(uint64_t settled);

#endif
