#include "lib/buffer/pfs/foreign_file.h"

#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/visible_file.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <uuid/uuid.h>

/* Gluster makes a directory for each first two bytes of a gfid, and never removes one. */
#define SECOND_BYTES 4

static struct sw_gfid
gfid_of_text(struct sw_gfid name_space, const char *text)
{
    struct sw_gfid gfid;

    uuid_generate_sha1(gfid.bytes, name_space.bytes, text, strlen(text));
    gfid.bytes[1] %= SECOND_BYTES;
    return gfid;
}

/* A file with one name keeps its ctime when a directory above it is renamed. */
struct sw_gfid
sw_foreign_file_gfid(const struct sw_pfs *pfs, const struct sw_dentry *dentry,
                     const struct stat *status)
{
    char name[SW_DENTRY_TEXT_SIZE] = "";
    char text[160 + SW_DENTRY_TEXT_SIZE];

    if (status->st_nlink == 1)
        sw_dentry_format(dentry, name);
    (void)sw_format(text, sizeof(text), "1 %jx %jx %jx %jx %jx %x %x %x %s",
                    (uintmax_t)status->st_ino, (uintmax_t)status->st_size,
                    (uintmax_t)sw_fingerprint_time(status->st_mtim),
                    (uintmax_t)sw_fingerprint_time(status->st_ctim), (uintmax_t)status->st_nlink,
                    status->st_mode, status->st_uid, status->st_gid, name);
    return gfid_of_text(pfs->volume_id, text);
}

struct sw_gfid
sw_foreign_directory_gfid(void)
{
    struct sw_gfid random;

    uuid_generate_random(random.bytes);
    return gfid_of_text(random, "");
}

bool
sw_foreign_file_is_imported(const char *brick, struct sw_gfid gfid)
{
    struct sw_record record;

    return sw_is_imported_gfid(gfid) &&
           sw_record_read(sw_brick_handle(brick, gfid).path, &record) == 0 &&
           sw_is_imported(&record);
}

bool
sw_foreign_name_is_reserved(const struct sw_dentry *dentry)
{
    if (sw_gfid_equal(dentry->parent, sw_hidden_directory) || sw_is_shard_directory(dentry->parent))
        return true;
    return sw_gfid_equal(dentry->parent, sw_root_gfid) &&
           (strcmp(dentry->name, SW_PFS_HIDDEN_DIRECTORY) == 0 ||
            strcmp(dentry->name, SW_HIDDEN_NAME) == 0 ||
            strcmp(dentry->name, SW_SHARD_DIRECTORY_NAME) == 0 ||
            strcmp(dentry->name, ".meta") == 0 ||
            strncmp(dentry->name, ".glusterfs", strlen(".glusterfs")) == 0);
}

/* Without its hidden link, a fingerprint is left over from a brick that is gone. */
int
sw_foreign_file_is(const struct sw_pfs *pfs, int hidden_fd, const struct sw_dentry *dentry,
                   const struct stat *status)
{
    struct sw_fingerprint fingerprint;
    struct stat hidden;
    int rc =
        status->st_nlink == 1 ? 0 : sw_fingerprint_find(hidden_fd, dentry, status, &fingerprint);

    if (rc == 1) {
        struct sw_pfs owner = {pfs->root, pfs->volume_id, fingerprint.brick_id};
        rc = sw_pfs_stat(hidden_fd,
                         sw_pfs_copy_path(&owner, fingerprint.gfid, fingerprint.copy_id, "").text,
                         &hidden);
        if (rc == 0)
            return hidden.st_ino != status->st_ino;
    }
    return rc == 0 || rc == -ENOENT ? true : rc;
}

struct subtree {
    const struct sw_pfs *pfs;
    int hidden_fd;
    struct sw_gfid directory;
};

static int
name_awaits_removal(int directory_fd, const char *name, void *context)
{
    const struct subtree *subtree = context;
    struct sw_dentry dentry;

    return sw_dentry_set(&dentry, subtree->directory, name) < 0
               ? false
               : sw_awaits_removal(subtree->pfs, subtree->hidden_fd, directory_fd, &dentry);
}

/* Only directories in the map are entered, which bounds the depth. */
int
sw_awaits_removal(const struct sw_pfs *pfs, int hidden_fd, int parent_fd,
                  const struct sw_dentry *dentry)
{
    struct subtree subtree = {pfs, hidden_fd};
    struct stat status;
    int rc = sw_pfs_stat(parent_fd, dentry->name, &status);

    if (rc == 0 && !S_ISDIR(status.st_mode)) {
        rc = sw_foreign_file_is(pfs, hidden_fd, dentry, &status);
        return rc < 0 ? rc : !rc;
    }
    rc = rc < 0 ? rc : sw_directory_map_gfid_of(hidden_fd, status.st_ino, &subtree.directory);
    rc = rc < 0 ? rc : sw_pfs_each_name(parent_fd, dentry->name, name_awaits_removal, &subtree);
    return rc == -ENOENT ? false : rc;
}

struct search {
    const struct sw_pfs *pfs;
    const char *brick;
    struct sw_gfid gfid;
    int hidden_fd;
    int fd;
    struct stat status;
    bool syncs;
};

static int
has_fingerprint(const struct sw_dentry *dentry, void *context)
{
    const struct search *search = context;
    struct sw_fingerprint fingerprint;

    return sw_fingerprint_find(search->hidden_fd, dentry, &search->status, &fingerprint) == 1 &&
           sw_gfid_equal(fingerprint.gfid, search->gfid);
}

/*
 * A link that comes or goes changes the ctime, and not the file. The replayer causes that too, when
 * it removes the hidden link of a copy that others have edited or renamed.
 */
static bool
is_imported_version(const struct search *search, const struct sw_dentry *dentry)
{
    struct stat status = search->status;
    struct sw_record record;

    if (sw_record_read(sw_brick_handle(search->brick, search->gfid).path, &record) == 0 &&
        sw_is_imported(&record) && record.link_count != status.st_nlink) {
        status.st_nlink = record.link_count;
        status.st_ctim = (struct timespec){(time_t)(record.ctime_ns / SW_SECOND_NS),
                                           (long)(record.ctime_ns % SW_SECOND_NS)};
    }
    return sw_gfid_equal(sw_foreign_file_gfid(search->pfs, dentry, &status), search->gfid);
}

/* Another replica may have adopted it. */
static int
try_dentry(const struct sw_dentry *dentry, void *context)
{
    struct search *search = context;
    SW_AUTO_FD parent_fd = sw_directory_map_find(search->hidden_fd, dentry->parent, NULL);
    SW_AUTO_FD fd = parent_fd < 0 ? parent_fd : sw_pfs_open_name(parent_fd, dentry->name, O_PATH);
    int rc = fd < 0 ? fd : sw_pfs_stat(fd, "", &search->status);

    if (rc < 0)
        return rc == -ENOENT || rc == -ENODATA ? 0 : rc;
    if (is_imported_version(search, dentry) ||
        (has_fingerprint(dentry, search) &&
         (S_ISLNK(search->status.st_mode) ||
          sw_visible_file_matches(search->brick, search->gfid, &search->status))))
        search->fd = sw_steal(&fd);
    return search->fd >= 0;
}

static int
find(struct search *search)
{
    int rc = search->hidden_fd < 0
                 ? search->hidden_fd
                 : sw_brick_each_dentry(search->brick, search->gfid, try_dentry, search);

    return rc > 0 ? search->fd : rc == 0 || rc == -ENOENT ? -ESTALE : rc;
}

int
sw_foreign_file_open(const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
                     struct sw_copy *copy)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    struct search search = {pfs, brick, gfid, hidden_fd, -1};
    SW_AUTO_FD path_fd = find(&search);
    int rc = sw_copy_of_foreign_file(copy, path_fd < 0 ? path_fd
                                                       : sw_pfs_open_name(path_fd, "", O_RDONLY));

    copy->opened = search.status;
    copy->stamp = sw_copy_stamp(&search.status);
    return rc;
}

bool
sw_foreign_file_has_fingerprint(const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
                                const struct stat *status)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);

    return sw_brick_each_dentry(brick, gfid, has_fingerprint,
                                &(struct search){pfs, brick, gfid, hidden_fd, -1, *status}) > 0;
}

static uint64_t
copy_id_of(const struct stat *status)
{
    return S_ISLNK(status->st_mode) ? SW_SYMLINK_COPY_ID : SW_ADOPTED_COPY_ID;
}

/* Replicas do this at the same time, and one fingerprint serves them all. */
static int
add_fingerprint(const struct sw_dentry *dentry, void *context)
{
    const struct search *search = context;
    struct sw_fingerprint fingerprint =
        sw_fingerprint_of(search->pfs, search->gfid, copy_id_of(&search->status), &search->status);
    SW_AUTO_FD bucket_fd = has_fingerprint(dentry, context)
                               ? -EEXIST
                               : sw_fingerprint_put_named(search->hidden_fd, search->status.st_ino,
                                                          dentry, &fingerprint);

    if (bucket_fd >= 0)
        return search->syncs ? sw_check(fsync(bucket_fd)) : 0;
    return has_fingerprint(dentry, context) ? 0 : bucket_fd;
}

static int
add_hidden_link(const struct search *search)
{
    struct sw_pfs_path path =
        sw_pfs_copy_path(search->pfs, search->gfid, copy_id_of(&search->status), "");

    (void)sw_pfs_unlink(search->hidden_fd, path.text, 0); /* of an attempt that failed */
    return sw_pfs_link(search->fd, "", search->hidden_fd, path.text);
}

int
sw_foreign_file_adopt(const struct sw_pfs *pfs, const char *brick, struct sw_gfid gfid,
                      bool for_removal, struct stat *status)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    struct search search = {pfs, brick, gfid, hidden_fd, -1};
    SW_AUTO_FD fd = find(&search);

    search.syncs = !for_removal || search.status.st_nlink > 1;
    int rc = fd < 0 ? fd : sw_brick_each_dentry(brick, gfid, add_fingerprint, &search);

    if (rc == 0 && (rc = add_hidden_link(&search)) == -ENOENT) {
        rc = sw_pfs_make_bucket(pfs, hidden_fd, gfid);
        rc = rc < 0 ? rc : add_hidden_link(&search);
    }
    if (rc == 0 && search.syncs)
        rc = sw_copy_sync_name(pfs, gfid);
    *status = search.status;
    return rc == -ENOENT ? -ESTALE : rc;
}
