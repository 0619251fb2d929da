/*
 * The #DW and #BB lines of a job script, in the dialects of DataWarp and Rabbit. See
 * docs/guide/slurm.md.
 */
#ifndef SW_CLI_SLURM_DIRECTIVES_H
#define SW_CLI_SLURM_DIRECTIVES_H

#include "lib/program/error.h"

#include <stdint.h>

#define DIRECTIVES_MAX_BYTES (16 << 20) /* of the script; Slurm's own limit is 4 MiB by default */
#define DIRECTIVES_MAX_LINE 8192
#define DIRECTIVES_MAX_COUNT 256

enum space_kind {
    SPACE_SHARED,
    SPACE_PER_NODE,
    SPACE_PERSISTENT,
    SPACE_PFS,   /* what type=cache names: a directory that the job uses directly */
    SPACE_CACHE, /* the same, once it has been found in the volume */
};

/* A directory that a directive gives the job, and the environment variable that names it. */
struct space {
    enum space_kind kind;
    const char *variable;
    const char *name; /* for the last two kinds, its path */
    bool ends_with_slash;
};

enum copy_kind {
    COPY_FILE,
    COPY_DIRECTORY,
    COPY_LIST,
    COPY_EITHER
};

struct copy {
    unsigned line;
    bool inward;
    enum copy_kind kind;
    const char *source; /* as written */
    const char *destination;
    const char *job; /* whose directory has the source: an id or "previous"; or NULL */
};

typedef struct directives {
    unsigned count;
    uint64_t capacity_bytes;          /* of shared spaces */
    uint64_t capacity_bytes_per_node; /* of Rabbit's per-node spaces */
    GStringChunk *strings;            /* owns all the texts */
    GArray *spaces;                   /* ends with a NULL variable */
    GArray *copies;
    GPtrArray *created; /* names of persistent spaces */
    GPtrArray *destroyed;
    GPtrArray *job_options; /* for `spillway job add` */
    GPtrArray *notes;       /* for the user, on what does not mean what it does elsewhere */
} directives_t;

#define FIRST_SPACE(directives) ((const struct space *)(directives)->spaces->data)

/* As for Slurm, directives end at the script's first command. `name` is only for messages. */
struct directives *directives_parse(const char *name, const char *text, size_t length,
                                    GError **error);
struct directives *directives_load(const char *path, const char *name, GError **error);
void directives_free(struct directives *directives);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(directives_t, directives_free)

void directives_note(struct directives *directives, unsigned line, const char *text);

/* What all of its jobdw lines ask for, on that many nodes. */
uint64_t directives_capacity(const struct directives *directives, uint64_t nodes);

/*
 * The space whose variable begins the path, and in *rest what follows it; or NULL. It is an error
 * if the path begins with any other variable, or leaves the space.
 */
const struct space *directives_find_space(const struct directives *directives, const char *path,
                                          const char **rest, GError **error);

/* Checks that the copy's path in the buffer is in a space, and that the other is absolute. */
bool directives_check_copy(const struct directives *directives, const struct copy *copy,
                           GError **error);

#endif
