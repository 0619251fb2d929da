#include "lib/buffer/pfs/shared_copy.h"

#include "lib/common/hex.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static struct sw_pfs_path
entry_path(struct sw_gfid gfid)
{
    return sw_pfs_format_path("shared/%02x/%s", gfid.bytes[0], sw_gfid_text(gfid).text);
}

void
sw_shared_copy_format(const struct sw_shared_copy *shared, char text[SW_SHARED_COPY_TEXT_SIZE])
{
    (void)sw_format(text, SW_SHARED_COPY_TEXT_SIZE, "1 %s %s", sw_id_text(shared->copy_id).text,
                    sw_id_text(shared->inline_sum).text);
    for (unsigned i = 0; i < shared->count; i++)
        (void)sw_format(text + strlen(text), SW_SHARED_COPY_TEXT_SIZE - strlen(text), " %s",
                        sw_id_text(shared->bricks[i]).text);
}

static const char *
parse_id(const char *text, uint64_t *id)
{
    return text && *text == ' ' ? sw_id_parse(text + 1, id) : NULL;
}

int
sw_shared_copy_parse(const char *text, struct sw_shared_copy *shared)
{
    if (text[0] != '1')
        return text[0] ? -EPROTONOSUPPORT : -EBADMSG;
    *shared = (struct sw_shared_copy){0};
    text = parse_id(parse_id(text + 1, &shared->copy_id), &shared->inline_sum);
    while (text && *text && shared->count < SW_MAX_SHARERS)
        text = parse_id(text, &shared->bricks[shared->count++]);
    return text && !*text && shared->inline_sum <= UINT32_MAX ? 0 : -EBADMSG;
}

int
sw_shared_copy_get(int hidden_fd, struct sw_gfid gfid, struct sw_shared_copy *shared)
{
    char text[SW_SHARED_COPY_TEXT_SIZE];
    int rc = sw_pfs_read_link(hidden_fd, entry_path(gfid).text, text, sizeof(text));

    return rc == -EINVAL || rc == -ENAMETOOLONG ||
                   (rc == 0 && sw_shared_copy_parse(text, shared) < 0)
               ? -ENOENT
               : rc;
}

int
sw_shared_copy_lock(int hidden_fd, struct sw_gfid gfid)
{
    return sw_pfs_lock(hidden_fd, F_WRLCK, sw_pfs_file_lock_byte(SW_PFS_LOCK_SHARED_COPY, gfid));
}

static bool
has_copy(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
         uint64_t brick_id)
{
    struct sw_pfs other = {pfs->root, pfs->volume_id, brick_id};

    return sw_pfs_check_name(hidden_fd, sw_pfs_copy_path(&other, gfid, copy_id, "").text) == 0;
}

static int
put(int hidden_fd, struct sw_gfid gfid, const struct sw_shared_copy *shared)
{
    char text[SW_SHARED_COPY_TEXT_SIZE];

    sw_shared_copy_format(shared, text);
    SW_AUTO_FD fd = sw_pfs_put_link(hidden_fd, entry_path(gfid).text, text);
    return fd < 0 ? fd : 0;
}

int
sw_shared_copy_remove_entry(int hidden_fd, struct sw_gfid gfid)
{
    return sw_pfs_unlink(hidden_fd, entry_path(gfid).text, 0);
}

int
sw_shared_copy_set(int hidden_fd, struct sw_gfid gfid, const struct sw_shared_copy *shared)
{
    SW_AUTO_FD lock_fd = sw_shared_copy_lock(hidden_fd, gfid);

    if (lock_fd < 0)
        return lock_fd;
    return shared ? put(hidden_fd, gfid, shared) : sw_shared_copy_remove_entry(hidden_fd, gfid);
}

int
sw_shared_copy_add(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                   uint32_t inline_sum)
{
    struct sw_shared_copy shared = {copy_id, inline_sum, 1, {pfs->brick_id}};
    struct sw_shared_copy earlier = {0};
    SW_AUTO_FD lock_fd = sw_shared_copy_lock(hidden_fd, gfid);
    int rc = lock_fd < 0 ? lock_fd : sw_shared_copy_get(hidden_fd, gfid, &earlier);

    if (rc < 0 && rc != -ENOENT)
        return rc;
    for (unsigned i = 0; rc == 0 && earlier.copy_id == copy_id && i < earlier.count; i++) {
        if (earlier.bricks[i] != pfs->brick_id && shared.count < SW_MAX_SHARERS)
            shared.bricks[shared.count++] = earlier.bricks[i];
    }
    return put(hidden_fd, gfid, &shared);
}

uint64_t
sw_shared_copy_holder(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                      const struct sw_shared_copy *shared)
{
    for (unsigned i = 0; i < shared->count; i++) {
        if (shared->bricks[i] != pfs->brick_id &&
            has_copy(pfs, hidden_fd, gfid, shared->copy_id, shared->bricks[i]))
            return shared->bricks[i];
    }
    return 0;
}

int
sw_shared_copy_link(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id,
                    uint64_t holder)
{
    static const char *const suffixes[] = {"", SW_CHECKSUMS_SUFFIX};
    struct sw_pfs other = {pfs->root, pfs->volume_id, holder};
    int rc = sw_pfs_check_name(hidden_fd, sw_pfs_bucket(pfs, gfid).text) == 0
                 ? 0
                 : sw_pfs_make_bucket(pfs, hidden_fd, gfid);

    for (size_t i = 0; rc == 0 && i < SW_COUNT(suffixes); i++) {
        rc = sw_pfs_link(hidden_fd, sw_pfs_copy_path(&other, gfid, copy_id, suffixes[i]).text,
                         hidden_fd, sw_pfs_copy_path(pfs, gfid, copy_id, suffixes[i]).text);
        rc = rc == -EEXIST || (rc == -ENOENT && i > 0) ? 0 : rc;
    }
    return rc;
}

bool
sw_shared_copy_is_outdated(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
                           uint64_t copy_id)
{
    struct sw_shared_copy newest;

    return sw_shared_copy_get(hidden_fd, gfid, &newest) == 0 && newest.copy_id != copy_id &&
           !has_copy(pfs, hidden_fd, gfid, newest.copy_id, pfs->brick_id) &&
           sw_shared_copy_holder(pfs, hidden_fd, gfid, &newest) != 0;
}

bool
sw_shared_copy_leave(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id)
{
    struct sw_shared_copy newest = {0};

    if (sw_shared_copy_get(hidden_fd, gfid, &newest) < 0 || newest.copy_id != copy_id)
        return false;
    if (sw_shared_copy_holder(pfs, hidden_fd, gfid, &newest) != 0)
        return true;
    (void)sw_shared_copy_remove_entry(hidden_fd, gfid);
    return false;
}
