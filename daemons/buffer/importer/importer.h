/*
 * The importer makes the volume follow what others do on the PFS. See docs/design/import.md.
 * Unless a comment says otherwise, a function returns whether the volume has changed, or an error.
 */
#ifndef SW_IMPORTER_IMPORTER_H
#define SW_IMPORTER_IMPORTER_H

#include "daemons/buffer/importer/volume.h"
#include "lib/common/io.h"

#define IMPORTER_MAX_DEPTH 512 /* of its recursion through directories */

/* One request. */
struct session {
    const char *brick;
    const struct sw_pfs *pfs;
    const struct volume *volume;
    int hidden_fd;
};

/* A directory on both sides. */
struct place {
    const struct session *session;
    struct entry *directory;
    int pfs_fd; /* or -ENOENT if others have removed it */
    unsigned depth;
};

/* names.c */

/* With `outdated`, they keep any other imported file that they find under the name. */
int follow_name(const struct place *place, const char *name, const struct sw_gfid *outdated);
int follow_dentry(const struct session *session, const struct sw_dentry *dentry,
                  const struct sw_gfid *outdated, unsigned depth);
int follow_directory(const struct session *session, struct sw_gfid gfid, unsigned depth);

/* For a name that the volume is known to lack. -EEXIST if it has it after all. */
int import_name(const struct place *place, const char *name);

/* Finds a directory on both sides, and first imports or maps it if need be. Returns 0 or an error.
 */
int open_place(const struct session *session, struct sw_gfid gfid, unsigned depth,
               struct entry *directory, int *pfs_fd);

/* listing.c */

int follow_listing(const struct place *place);

/* files.c */

/* Reads attributes that no later change can leave with the same ctime. Returns 0 or an error. */
int read_stable_attributes(int fd, struct sw_attributes *attributes);

int import_file(const struct place *place, const struct sw_dentry *dentry, int fd);

/* As volume_create, but waits for room, and leaves the bricks with the right ACLs in memory. */
int create_entry(const struct place *place, const char *name, struct sw_gfid gfid,
                 const struct sw_attributes *attributes, const char *target);

/* directories.c */

int import_directory(const struct place *place, const struct sw_dentry *dentry, int fd);

/* `parent` is NULL for the root. */
int follow_directory_entry(const struct session *session, const struct place *parent,
                           struct entry *entry);

/* Drops an empty directory, and with `unmaps` its entry in the directory map. */
int drop_directory(const struct session *session, struct entry *entry, bool unmaps);

/* attributes.c */

int follow_attributes(const struct volume *volume, struct entry *entry, int pfs_fd);

/* replicas.c */

/* Returns 0 once the client reaches every replica of the brick that is not known to be down. */
int await_replicas(const struct volume *volume, const char *brick);

int confirm_name(const struct volume *volume, const struct sw_import_request *request);
int confirm_attributes(const struct volume *volume, const char *brick, struct sw_gfid gfid);

/* forget.c */

int forget_object(const struct session *session, struct sw_gfid gfid, enum sw_drop_reason reason);

/* Whether the brick is running out of inodes. */
bool needs_inodes(const char *brick);
uint64_t rest_after_idle_sweep(const char *brick, uint64_t duration_ns);

/* Forgets the coldest entries until the brick has enough. */
int free_inodes(const struct session *session);

#endif
