/* The service's files in the volume. Nothing here may be called with broker.lock. */
#ifndef SW_DAEMONS_STAGING_VOLUME_VOLUME_H
#define SW_DAEMONS_STAGING_VOLUME_VOLUME_H

#include "daemons/staging/broker.h"

/*
 * store.c: the directories staging/GROUP/NAME/VERSION in the volume, and the files in them; see
 * docs/reference/formats.md. The directories belong to root, so no user can redirect the broker
 * with a symbolic link.
 */

#define STAGING_DIRECTORY "staging"

/* These return a descriptor or a negative errno. A negative parent_fd is passed on. */
int store_open_root(bool create);
int store_open_group(uint32_t group, bool create);
int store_open_variable(const struct key *key, bool create);
int store_open_child(int parent_fd, const char *name, bool create);

/* Waits for a lock that excludes all nodes, and is held until the returned descriptor is closed. */
int store_lock(int directory_fd);

/* Whether the name is a version's number followed by the suffix. */
bool store_parse_version(const char *name, const char *suffix, uint64_t *version);

/* Sets the error for a failed operation in the volume, and returns false. */
bool store_fail(GError **error, int rc, const char *action);

/* Gluster reports a file that another node has removed as either of these. */
static inline int
ignore_missing(int rc)
{
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}

/* The path of a version's directory, as clients reach it. The caller frees it. */
char *store_path(const struct version_ref *ref);

/* The path of a piece's file. The caller frees it. */
char *store_piece_path(const struct version_ref *ref, const struct piece_record *record);

/* Opens that directory, creating it if necessary. Fails if the variable has been recreated. */
int store_open_version(const struct version_ref *ref, GError **error);

/* Where the elements begin in a piece's file. */
uint64_t store_offset(uint32_t type, const struct spillway_box *box);

/* Removes a file of an unfinished put, so that no power failure can bring it back readable. */
int store_remove_unfinished(int directory_fd, const char *name);

/* A version is durable if a user has asked for that, and not if it has only spilled. */
bool store_mark_durable(const struct version_ref *ref, GError **error);
bool store_is_durable(const struct version_ref *ref);

/* Sets the redundancy class of all the variable's files. */
bool store_set_class(const struct key *key, const char *text, GError **error);

/*
 * metadata.c: a variable's metadata in the volume, which is the only authority on its owner and
 * retention. Functions that return an int return 0 or a negative errno.
 */

/* -ENOENT if there is no such variable. */
int metadata_get(const struct key *key, struct metadata *metadata);

/*
 * Creates the variable as wanted if it is new. Otherwise, if it has the wanted owner, this sets its
 * type if it has none, adds the writer, and with sets_keep sets the retention. *metadata is the
 * result, so the caller must check the owner.
 */
int metadata_claim(const struct key *key, const struct metadata *wanted, bool sets_keep,
                   struct metadata *metadata);

/* Removes the variable, unless it has a version in the volume. */
int metadata_remove(const struct key *key);

/* Whether they have the same owner, type and dimensions. */
bool metadata_match(const struct metadata *a, const struct metadata *b);

/*
 * spool.c: writes one put to the volume, as a file for each part, so that it becomes visible whole
 * or not at all. A put counts only if all its files are readable, and its first file becomes
 * readable last. Until then that file is write-only and locked, which distinguishes a put in
 * progress from one whose writer has died.
 */

#define SPOOL_EXPORT_SUFFIX ".export"

struct spool {
    struct version_ref ref;
    struct piece_record whole;
    GArray *parts; /* of struct piece_record */
    guint begun;   /* how many parts have a file */
    int directory_fd;
    int first_fd;
    int part_fd;    /* of the last part that was begun, unless that is the first */
    bool is_export; /* it writes the version's .npy file for persist, and no pieces */
    bool is_kept;   /* spool_destroy leaves the files */
};

struct spool *spool_create(const struct version_ref *ref, const struct piece_record *whole,
                           bool is_export, GError **error);

/* Creates the next part's file, for elements at store_offset. The spool owns the descriptor. */
int spool_begin_part(struct spool *spool, GError **error);

/* Once all parts are written: makes them durable and visible, and sets is_kept. */
bool spool_commit(struct spool *spool, GError **error);

void spool_destroy(struct spool *spool); /* takes NULL too */

/* Whether this is the first file of a put whose writer has died. If so, fd now has its lock. */
bool spool_is_abandoned(int fd);

/*
 * scan.c: lists what the volume has. Each function returns an array, or NULL if the volume fails.
 */

#define ALL_GROUPS UINT32_MAX

GArray *scan_variables(uint32_t group, GError **error);       /* of struct key, in order */
GArray *scan_versions(const struct key *key, GError **error); /* of uint64_t, in order */

/* Of struct piece_record, for finished puts only. It removes the files of abandoned puts. */
GArray *scan_pieces(const struct version_ref *ref, GError **error);

/*
 * deletions.c: deleting versions from the volume, and the log there of the last day's deletions.
 * The log is for nodes that have missed the event and still have the pieces in memory.
 */

/* "KEY FIRST LAST UNTIL", as in the log and in events. The caller frees the text. */
char *deletions_format(const struct deletion *deletion);
bool deletions_parse(const char *text, struct deletion *deletion);

bool deletions_log(const struct deletion *deletion, GError **error);

/* An array of the logged deletions since the Unix time; or NULL if the volume fails. */
GArray *deletions_since(uint64_t since_ns);

bool deletions_remove_files(const struct deletion *deletion, GError **error);

/* server_choice.c: chooses which of the volume's servers get this node's files. */

/*
 * The suffix for a new file's name that makes Gluster create it on one of the nearest servers; the
 * caller frees it. It is "" if all are equally near, as Gluster's hashing then spreads files best.
 */
char *server_choice_suffix(void);

#endif
