/* Where Gluster's storage/posix, and Spillway beside it, keep things on a brick. */
#ifndef SW_COMMON_BRICK_H
#define SW_COMMON_BRICK_H

#include "lib/common/gfid.h"

#include <sys/stat.h>

#define SW_BRICK_PATH_MAX 1024
#define SW_BRICK_STATE ".glusterfs/spillway"
#define SW_BRICK_JOURNAL SW_BRICK_STATE "/journal"
#define SW_BRICK_CLONES SW_BRICK_STATE "/snapshots"
#define SW_BRICK_CONFLICTS SW_BRICK_STATE "/conflicts"
#define SW_BRICK_FINGERPRINTED SW_BRICK_STATE "/fingerprinted" /* all its copies are */
#define SW_MAX_DEPTH 2048                                      /* of directories */

#define SW_GLUSTERD_DIRECTORY "/var/lib/glusterd"
#define SW_VOLUME_NAME_MAX 128

#define SW_RUN_DIRECTORY "/run/spillway"
/* Has a symbolic link to each brick that has loaded the tier translator. */
#define SW_RUN_BRICKS SW_RUN_DIRECTORY "/bricks"

struct sw_handle {
    char path[SW_BRICK_PATH_MAX + 96];
};

enum sw_kind {
    SW_KIND_GONE,
    SW_KIND_FILE,
    SW_KIND_DIRECTORY,
    SW_KIND_SYMLINK,
    SW_KIND_OTHER, /* FIFOs, devices, sockets, and DHT's pointers to other bricks */
};

/* Opens Spillway's own directory on the brick, creating it if need be. */
int sw_brick_open_state(const char *brick);

/* Likewise for a directory in that, given by its path in the brick. */
int sw_brick_open_directory(const char *brick, const char *path);

/* Makes all earlier changes to names and attributes on the brick durable. */
int sw_brick_sync_metadata(const char *brick);

/* The brick's id, made on first use. A wiped brick gets a new one, so it never touches the copies
 * and shards that it stored before. */
int sw_brick_id(const char *brick, uint64_t *id);

/* Records whether the brick may have holes that only that translator can read. spillway-guard keeps
 * such a brick from starting without it. */
int sw_brick_require(const char *brick, const char *translator, bool required);

/* Lets the daemon find the brick, through a link in a directory under the run directory. */
int sw_brick_register(const char *brick, uint64_t id, const char *directory);

/* A file's handle is a hard link to it. A directory's is a symbolic link that holds its dentry. */
struct sw_handle sw_brick_handle(const char *brick, struct sw_gfid gfid);

/* The path of the tier's clone of a file's revision; or with time 0, of its clone of a removed
 * directory or symbolic link. */
struct sw_handle sw_brick_clone(const char *brick, struct sw_gfid gfid, uint64_t revision_ns);

/* Returns an enum sw_kind. For a directory, status describes the handle. */
int sw_brick_kind(const char *brick, struct sw_gfid gfid, struct stat *status);

/* Whether it is where self-heal keeps what has lost its name, until that gets another or is
 * removed. */
static inline bool
sw_is_anonymous_directory(struct sw_gfid volume_id, struct sw_gfid gfid)
{
    gfid.bytes[0] ^= 1;
    return sw_gfid_equal(gfid, volume_id);
}

/* The gfid of whatever is at path. */
int sw_brick_gfid(const char *path, struct sw_gfid *gfid);

/* -ENOENT if the directory is gone, but also for a moment while it is being renamed. */
int sw_brick_directory_dentry(const char *brick, struct sw_gfid gfid, struct sw_dentry *dentry);

/* Markers that the replayer leaves in SW_BRICK_STATE. */
bool sw_brick_has_conflict(const char *brick, struct sw_gfid gfid);
bool sw_brick_is_fingerprinted(const char *brick);

/* Whether the PFS tree has the directories and links that are older than that activation. */
bool sw_brick_is_mirrored(const char *brick, uint32_t activation);
int sw_brick_set_mirrored(const char *brick, uint32_t activation);

/* What spillwayd tells the importer of the brick's replica set. */
struct sw_replica_set {
    uint64_t number;   /* among the volume's, from 0 */
    uint64_t position; /* of the brick in it, likewise */
    uint64_t down;     /* its bricks that are known to be; 0 while this server hears of no other */
};

int sw_brick_read_replica_set(const char *brick, struct sw_replica_set *set);
int sw_brick_write_replica_set(const char *brick, struct sw_replica_set set);

/* Opens one of the volume's directories, at any depth. */
int sw_brick_open_gfid(const char *brick, struct sw_gfid directory);

/* Puts back a directory's handle if it is missing. */
int sw_brick_restore_handle(const char *brick, struct sw_gfid gfid, const struct sw_dentry *dentry);

/*
 * Visits the dentries of a file or symbolic link until a call returns other than zero. Gluster
 * forgets to drop a dentry that another file was renamed over, so some may be out of date.
 */
typedef int sw_dentry_visitor(const struct sw_dentry *dentry, void *context);
int sw_brick_each_dentry(const char *brick, struct sw_gfid gfid, sw_dentry_visitor *visit,
                         void *context);

/* Any one of those dentries; -ENOENT if there is none. */
int sw_brick_first_dentry(const char *brick, struct sw_gfid gfid, struct sw_dentry *dentry);

/* Visits the handles whose gfid starts with the given byte. Renames cannot make it miss one. */
typedef int sw_gfid_visitor(struct sw_gfid gfid, void *context);
int sw_brick_each_handle(const char *brick, unsigned first_byte, sw_gfid_visitor *visit,
                         void *context);

/* How many other replicas of a file this one knows to lack some of its bytes. */
unsigned sw_brick_unhealed(const char *brick, struct sw_gfid gfid);

struct sw_heal_state {
    unsigned blamed; /* how many other replicas this one knows to lack some of the file's changes */
    bool is_changing; /* a change may have reached only some replicas so far */
};

struct sw_heal_state sw_brick_heal_state(const char *brick, struct sw_gfid gfid);

/* Whether replication counts in it the changes that another replica lacks. */
bool sw_is_blame_xattr(const char *name);

/* The access and modification times that clients see, in the order that futimens takes. */
void sw_brick_times(const char *path, const struct stat *status, struct timespec times[2]);
void sw_brick_times_fd(int fd, const struct stat *status, struct timespec times[2]);

/* Notes that a user has set the directory's time of modification. */
#define SW_CHOSEN_TIME_XATTR "trusted.spillway.chosen-time"
int sw_brick_note_chosen_time(const char *brick, struct sw_gfid directory, struct timespec time);

/* The directory's times, provided that its time of modification is still the one that was noted. */
bool sw_brick_chosen_times(int fd, struct timespec times[2]);

/* Gives a new object the three times that clients will see. */
int sw_brick_set_times(const char *path, const struct stat *status);

#endif
