#include "lib/buffer/pfs/fingerprint.h"

#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/hash.h"
#include "lib/common/hex.h"
#include "lib/common/io.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define FINGERPRINTS "fingerprints"
#define NAME_BITS 4 /* of 64, so that one other name in 65,000 is taken for a file's only one */

void
sw_fingerprint_format(const struct sw_fingerprint *fingerprint, char text[SW_FINGERPRINT_TEXT_SIZE])
{
    (void)sw_format(text, SW_FINGERPRINT_TEXT_SIZE, "2 %s %s %s %s %s %s %s",
                    sw_gfid_text(fingerprint->gfid).text, sw_id_text(fingerprint->brick_id).text,
                    sw_id_text(fingerprint->copy_id).text, sw_id_text(fingerprint->size).text,
                    sw_id_text(fingerprint->mtimes_ns[0]).text,
                    sw_id_text(fingerprint->mtimes_ns[1]).text,
                    sw_id_text(fingerprint->names).text);
}

int
sw_fingerprint_parse(const char *text, struct sw_fingerprint *fingerprint)
{
    uint64_t *const fields[] = {&fingerprint->brick_id,     &fingerprint->copy_id,
                                &fingerprint->size,         &fingerprint->mtimes_ns[0],
                                &fingerprint->mtimes_ns[1], &fingerprint->names};
    bool is_first = text[0] == '1'; /* it lacks the names */

    if (!is_first && text[0] != '2')
        return text[0] ? -EPROTONOSUPPORT : -EBADMSG;
    if (text[1] != ' ')
        return -EBADMSG;
    fingerprint->names = SW_ANY_NAME;
    text = sw_gfid_parse(text + 2, &fingerprint->gfid);
    for (size_t i = 0; i < SW_COUNT(fields) - is_first; i++)
        text = text && *text == ' ' ? sw_id_parse(text + 1, fields[i]) : NULL;
    return text && !*text ? 0 : -EBADMSG;
}

uint64_t
sw_fingerprint_time(struct timespec time)
{
    return (uint64_t)time.tv_sec * SW_SECOND_NS + (uint64_t)time.tv_nsec;
}

struct sw_fingerprint
sw_fingerprint_of(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                  const struct stat *status)
{
    uint64_t mtime_ns = sw_fingerprint_time(status->st_mtim);

    return (struct sw_fingerprint){
        pfs->brick_id, gfid, copy_id, (uint64_t)status->st_size, {mtime_ns, mtime_ns}, SW_ANY_NAME};
}

bool
sw_fingerprint_is_time(struct timespec found, uint64_t expected_ns)
{
    uint64_t fraction_ns = expected_ns - sw_fingerprint_time(found);

    return fraction_ns == 0 || (found.tv_nsec == 0 && fraction_ns < SW_SECOND_NS);
}

bool
sw_fingerprint_matches(const struct sw_fingerprint *fingerprint, const struct stat *status)
{
    if (fingerprint->copy_id == SW_SYMLINK_COPY_ID ? !S_ISLNK(status->st_mode)
                                                   : !S_ISREG(status->st_mode))
        return false;
    return fingerprint->size == SW_BEING_CHANGED ||
           (fingerprint->size == (uint64_t)status->st_size &&
            (sw_fingerprint_is_time(status->st_mtim, fingerprint->mtimes_ns[0]) ||
             sw_fingerprint_is_time(status->st_mtim, fingerprint->mtimes_ns[1])));
}

bool
sw_fingerprint_is_of(const struct sw_fingerprint *fingerprint, const struct sw_pfs *pfs,
                     struct sw_gfid gfid, uint64_t copy_id)
{
    bool may_be_shared = copy_id != SW_SYMLINK_COPY_ID && !sw_is_foreign_copy(copy_id);

    return (may_be_shared || fingerprint->brick_id == pfs->brick_id) &&
           sw_gfid_equal(fingerprint->gfid, gfid) && fingerprint->copy_id == copy_id;
}

static uint64_t
hash_of(const struct sw_dentry *dentry)
{
    return sw_hash(sw_hash(0, dentry->parent.bytes, sizeof(dentry->parent.bytes)), dentry->name,
                   strlen(dentry->name));
}

uint64_t
sw_fingerprint_name(const struct sw_dentry *dentry)
{
    uint64_t hash = hash_of(dentry);
    uint64_t bits = 0;

    for (int i = 0; i < NAME_BITS; i++, hash /= 64)
        bits |= UINT64_C(1) << hash % 64;
    return bits;
}

static struct sw_pfs_path
path_of(ino_t inode, const struct sw_dentry *dentry)
{
    struct sw_pfs_path path = sw_pfs_inode_path(FINGERPRINTS, inode);

    return dentry ? sw_pfs_format_path("%s.%s", path.text, sw_id_text(hash_of(dentry)).text) : path;
}

static int
get(int hidden_fd, struct sw_pfs_path path, struct sw_fingerprint *fingerprint)
{
    char text[SW_FINGERPRINT_TEXT_SIZE];
    int rc = sw_pfs_read_link(hidden_fd, path.text, text, sizeof(text));

    if (rc == -EINVAL || rc == -ENAMETOOLONG ||
        (rc == 0 && sw_fingerprint_parse(text, fingerprint) < 0))
        return -ENOENT;
    return rc;
}

int
sw_fingerprint_get(int hidden_fd, ino_t inode, struct sw_fingerprint *fingerprint)
{
    return get(hidden_fd, path_of(inode, NULL), fingerprint);
}

/* Only Spillway makes conflict names. */
static bool
covers(const struct sw_fingerprint *fingerprint, const struct sw_dentry *dentry)
{
    return !dentry || (sw_fingerprint_name(dentry) & ~fingerprint->names) == 0 ||
           strstr(dentry->name, SW_PFS_CONFLICT);
}

struct search {
    const struct stat *status;
    const char *prefix;
    struct sw_fingerprint *fingerprint;
};

static int
is_matching_named(int bucket_fd, const char *name, void *context)
{
    const struct search *search = context;
    size_t length = strlen(search->prefix);

    return strncmp(name, search->prefix, length) == 0 && name[length] == '.' &&
           get(bucket_fd, sw_pfs_format_path("%s", name), search->fingerprint) == 0 &&
           sw_fingerprint_matches(search->fingerprint, search->status);
}

static int
find_any_named(int hidden_fd, const struct stat *status, struct sw_fingerprint *fingerprint)
{
    struct sw_pfs_path path = path_of(status->st_ino, NULL);
    char *slash = strrchr(path.text, '/');

    *slash = '\0';
    return sw_pfs_each_name(hidden_fd, path.text, is_matching_named,
                            &(struct search){status, slash + 1, fingerprint})
               ?: -ENOENT;
}

int
sw_fingerprint_find(int hidden_fd, const struct sw_dentry *dentry, const struct stat *status,
                    struct sw_fingerprint *fingerprint)
{
    struct sw_fingerprint named;
    int rc = sw_fingerprint_get(hidden_fd, status->st_ino, fingerprint);

    if (rc == 0)
        rc = covers(fingerprint, dentry) ? sw_fingerprint_matches(fingerprint, status) : -ENOENT;
    if (rc != 0 && rc != -ENOENT)
        return rc;
    if (!dentry)
        return rc == 0 ? 0 : find_any_named(hidden_fd, status, fingerprint);

    int found = get(hidden_fd, path_of(status->st_ino, dentry), &named);
    if (found < 0)
        return found == -ENOENT ? rc : found;
    *fingerprint = named;
    return sw_fingerprint_matches(fingerprint, status);
}

int
sw_fingerprint_put_named(int hidden_fd, ino_t inode, const struct sw_dentry *dentry,
                         const struct sw_fingerprint *fingerprint)
{
    char text[SW_FINGERPRINT_TEXT_SIZE];

    sw_fingerprint_format(fingerprint, text);
    return sw_pfs_put_link(hidden_fd, path_of(inode, dentry).text, text);
}

int
sw_fingerprint_put(int hidden_fd, ino_t inode, const struct sw_fingerprint *fingerprint)
{
    return sw_fingerprint_put_named(hidden_fd, inode, NULL, fingerprint);
}

void
sw_fingerprint_remove(int hidden_fd, ino_t inode)
{
    (void)sw_pfs_unlink(hidden_fd, path_of(inode, NULL).text, 0);
}

void
sw_fingerprint_remove_named(int hidden_fd, ino_t inode, const struct sw_dentry *dentry,
                            struct sw_gfid gfid)
{
    struct sw_fingerprint named;

    if (get(hidden_fd, path_of(inode, dentry), &named) == 0 && sw_gfid_equal(named.gfid, gfid))
        (void)sw_pfs_unlink(hidden_fd, path_of(inode, dentry).text, 0);
}

void
sw_fingerprint_drop(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                    const struct sw_dentry *dentry)
{
    struct sw_fingerprint fingerprint;
    struct stat status;

    if (sw_pfs_stat(hidden_fd, sw_pfs_copy_path(pfs, gfid, copy_id, "").text, &status) < 0)
        return;
    if (dentry && sw_is_imported_gfid(gfid))
        sw_fingerprint_remove_named(hidden_fd, status.st_ino, dentry, gfid);
    if (sw_fingerprint_get(hidden_fd, status.st_ino, &fingerprint) == 0 &&
        sw_fingerprint_is_of(&fingerprint, pfs, gfid, copy_id))
        sw_fingerprint_remove(hidden_fd, status.st_ino);
}

int
sw_fingerprint_lock(const char *brick, struct sw_gfid gfid)
{
    struct flock byte = {.l_type = F_WRLCK, .l_start = sw_gfid_hash(gfid), .l_len = 1};
    struct sw_handle path;
    int rc =
        sw_format(path.path, sizeof(path.path), "%s/" SW_BRICK_STATE "/fingerprint-lock", brick);
    SW_AUTO_FD fd =
        rc < 0 ? rc : sw_check(open(path.path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));

    rc = fd < 0 ? fd : sw_check((int)TEMP_FAILURE_RETRY(fcntl(fd, F_OFD_SETLKW, &byte)));
    return rc < 0 ? rc : sw_steal(&fd);
}

/* `status` gets the size and mtime that were compared. */
static int
was_edited(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id, int fd,
           struct stat *status)
{
    struct sw_fingerprint fingerprint = {0};
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    int rc = hidden_fd < 0 ? hidden_fd : sw_pfs_stat(fd, "", status);
    if (rc < 0)
        return rc;

    rc = sw_fingerprint_get(hidden_fd, status->st_ino, &fingerprint);
    if (rc < 0)
        return rc == -ENOENT ? false : rc;
    return sw_fingerprint_is_of(&fingerprint, pfs, gfid, copy_id) &&
           !sw_fingerprint_matches(&fingerprint, status);
}

int
sw_fingerprint_was_edited(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id, int fd)
{
    struct stat status;
    int rc = was_edited(pfs, gfid, copy_id, fd, &status);

    return rc == -ENOENT ? false : rc;
}

int
sw_fingerprint_assembly_was_edited(const struct sw_pfs *pfs, struct sw_gfid file, int fd)
{
    struct sw_fingerprint fingerprint = {0};
    struct stat status = {0};
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    int rc = hidden_fd < 0 ? hidden_fd : sw_pfs_stat(fd, "", &status);

    rc = rc < 0 ? rc : sw_fingerprint_get(hidden_fd, status.st_ino, &fingerprint);
    if (rc < 0)
        return rc == -ENOENT ? false : rc;
    return sw_gfid_equal(fingerprint.gfid, file) && !sw_fingerprint_matches(&fingerprint, &status);
}

/* Keeps the names that the copy has. */
static int
put_durably(const struct sw_pfs *pfs, ino_t inode, struct sw_fingerprint fingerprint)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    struct sw_fingerprint known;

    if (sw_fingerprint_get(hidden_fd, inode, &known) == 0 &&
        sw_fingerprint_is_of(&known, pfs, fingerprint.gfid, fingerprint.copy_id))
        fingerprint.names = known.names;

    SW_AUTO_FD bucket_fd =
        hidden_fd < 0 ? hidden_fd : sw_fingerprint_put(hidden_fd, inode, &fingerprint);
    return bucket_fd < 0 ? bucket_fd : sw_check(fsync(bucket_fd));
}

int
sw_fingerprint_begin_change(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id, int fd)
{
    struct stat status;
    int rc = was_edited(pfs, gfid, copy_id, fd, &status);

    if (rc != 0)
        return rc < 0 ? rc : -ESTALE;

    struct sw_fingerprint before = sw_fingerprint_of(pfs, gfid, copy_id, &status);
    struct sw_fingerprint changing = before;
    changing.size = SW_BEING_CHANGED;
    rc = put_durably(pfs, status.st_ino, changing);
    /* Someone may have edited it during that sync. */
    rc = rc < 0 ? rc : sw_pfs_stat(fd, "", &status);
    if (rc == 0 && !sw_fingerprint_matches(&before, &status))
        rc = -ESTALE;
    if (rc < 0)
        (void)put_durably(pfs, status.st_ino, before);
    return rc;
}

int
sw_fingerprint_end_change(const struct sw_pfs *pfs, struct sw_gfid gfid, uint64_t copy_id,
                          const struct stat *left)
{
    return put_durably(pfs, left->st_ino, sw_fingerprint_of(pfs, gfid, copy_id, left));
}
