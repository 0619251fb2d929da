/* A copy's life cycle, and access to it at any offset. Bulk transfers are in transfer.c. */
#include "lib/buffer/pfs/copy.h"

#include "lib/buffer/pfs/assembly.h"
#include "lib/buffer/pfs/checksums.h"
#include "lib/common/hash.h"

#include <endian.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int
sw_copy_create(struct sw_copy *copy, const struct sw_pfs *pfs, const struct sw_new_file *file,
               uint64_t copy_id, bool with_sums_file)
{
    struct sw_gfid gfid = file->gfid;
    struct sw_pfs_path path = sw_pfs_copy_path(pfs, gfid, copy_id, "");

    *copy = (struct sw_copy){.data_fd = -1, .sums_fd = -1, .checked = true};
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    if (hidden_fd < 0)
        return hidden_fd;

    int rc = sw_new_file_create(hidden_fd, path.text, file);
    if (rc == -ENOENT) {
        rc = sw_pfs_make_bucket(pfs, hidden_fd, gfid);
        rc = rc < 0 ? rc : sw_new_file_create(hidden_fd, path.text, file);
    }
    if (rc < 0)
        return rc;
    copy->data_fd = rc;

    if (with_sums_file) {
        rc = sw_checksums_create(hidden_fd,
                                 sw_pfs_copy_path(pfs, gfid, copy_id, SW_CHECKSUMS_SUFFIX).text, 0);
        copy->sums_fd = rc;
    }
    if (rc < 0) {
        sw_copy_close(copy);
        (void)sw_copy_remove(pfs, hidden_fd, gfid, copy_id);
    }
    return rc < 0 ? rc : 0;
}

static int
open_sums(struct sw_copy *copy, const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
          const struct sw_record *record, bool writable)
{
    struct sw_pfs_path path =
        sw_pfs_copy_path(pfs, gfid, sw_backing_id(record), SW_CHECKSUMS_SUFFIX);

    if (!record->sum_is_inline) {
        copy->sums_fd = sw_checksums_open(hidden_fd, path.text, writable);
        return copy->sums_fd < 0 ? copy->sums_fd : 0;
    }
    copy->inline_sum = record->inline_sum;
    if (!writable)
        return 0;
    copy->sums_fd = sw_checksums_create(hidden_fd, path.text, record->inline_sum);
    int rc = copy->sums_fd < 0 ? copy->sums_fd : sw_check(fsync(copy->sums_fd));
    return rc < 0 ? rc : sw_pfs_sync_directory(hidden_fd, sw_pfs_bucket(pfs, gfid).text);
}

static int
open_window(struct sw_copy *copy, const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid,
            uint64_t copy_id)
{
    struct sw_window window;
    int rc = sw_window_read(pfs, hidden_fd, gfid, copy_id, &window);

    if (rc < 0)
        return rc;
    copy->origin = window.origin;
    copy->size = window.length;
    copy->data_fd = sw_assembly_open(hidden_fd, &window.assembly, O_RDONLY);
    return copy->data_fd < 0 ? copy->data_fd : 0;
}

int
sw_copy_open(struct sw_copy *copy, const struct sw_pfs *pfs, struct sw_gfid gfid,
             const struct sw_record *record, bool writable)
{
    struct stat status;

    *copy = (struct sw_copy){.data_fd = -1, .sums_fd = -1, .checked = true};
    SW_AUTO_FD hidden_fd =
        writable && sw_is_foreign_copy(sw_backing_id(record)) ? -EPERM : sw_pfs_open(pfs);
    if (hidden_fd < 0)
        return hidden_fd;

    copy->data_fd =
        sw_pfs_open_name(hidden_fd, sw_pfs_copy_path(pfs, gfid, sw_backing_id(record), "").text,
                         (writable ? O_RDWR : O_RDONLY));
    if (sw_backing_id(record) == SW_ADOPTED_COPY_ID) {
        int rc = sw_copy_of_foreign_file(copy, copy->data_fd);
        copy->stamp = record->stamp;
        copy->is_adopted = true;
        return rc;
    }

    int rc = copy->data_fd < 0 ? copy->data_fd : sw_check(fstat(copy->data_fd, &status));
    if (rc == 0)
        copy->size = (uint64_t)status.st_size;
    if (rc == -ELOOP)
        rc = open_window(copy, pfs, hidden_fd, gfid, sw_backing_id(record));
    rc = rc < 0 ? rc : open_sums(copy, pfs, hidden_fd, gfid, record, writable);
    if (rc < 0)
        sw_copy_close(copy);
    return rc;
}

uint64_t
sw_copy_stamp(const struct stat *status)
{
    uint64_t facts[] = {htole64((uint64_t)status->st_size),
                        htole64((uint64_t)status->st_mtim.tv_sec),
                        htole64((uint64_t)status->st_mtim.tv_nsec)};

    return sw_hash(0, facts, sizeof(facts)) | 1;
}

int
sw_copy_of_foreign_file(struct sw_copy *copy, int fd)
{
    *copy = (struct sw_copy){.data_fd = fd, .sums_fd = -1};

    int rc = fd < 0 ? fd : sw_pfs_stat(fd, "", &copy->opened);
    copy->size = (uint64_t)copy->opened.st_size;
    copy->stamp = sw_copy_stamp(&copy->opened);
    if (rc < 0)
        sw_copy_close(copy);
    return rc;
}

/* A new ctime with nothing to explain it is an edit that has put the mtime back. */
int
sw_copy_check_stamp(const struct sw_copy *copy)
{
    const struct stat *old = &copy->opened;
    struct stat now;
    int rc = copy->stamp ? sw_pfs_stat(copy->data_fd, "", &now) : 0;

    if (rc < 0 || !copy->stamp)
        return rc;
    bool is_explained = sw_timespec_ns(now.st_ctim) == sw_timespec_ns(old->st_ctim) ||
                        now.st_nlink != old->st_nlink || now.st_mode != old->st_mode ||
                        now.st_uid != old->st_uid || now.st_gid != old->st_gid;
    return sw_copy_stamp(&now) == copy->stamp && (is_explained || copy->is_adopted) ? 0 : -EBADMSG;
}

int
sw_copy_check_owner(const struct sw_copy *copy, uid_t owner)
{
    struct stat status;

    return sw_pfs_traits_of(copy->data_fd).squashes_root &&
                   sw_pfs_stat(copy->data_fd, "", &status) == 0 && !sw_pfs_has_owner(&status, owner)
               ? SW_PFS_OTHER_OWNER
               : 0;
}

int
sw_copy_verify_file(const struct sw_pfs *pfs, struct sw_gfid gfid, const struct sw_record *record,
                    int fd)
{
    struct sw_copy copy = {.data_fd = fd, .sums_fd = -1, .checked = true};
    struct stat status;
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);
    int rc = hidden_fd < 0 ? hidden_fd : sw_check(fstat(fd, &status));

    rc = rc < 0 ? rc : open_sums(&copy, pfs, hidden_fd, gfid, record, false);
    if (rc == 0) {
        copy.size = (uint64_t)status.st_size;
        rc = sw_copy_verify(&copy, 0, copy.size);
    }
    sw_close(&copy.sums_fd);
    return rc;
}

void
sw_copy_close(struct sw_copy *copy)
{
    sw_close(&copy->data_fd);
    sw_close(&copy->sums_fd);
}

int
sw_copy_sync(const struct sw_copy *copy)
{
    int rc = sw_check(fsync(copy->data_fd));

    return rc < 0 || copy->sums_fd < 0 ? rc : sw_check(fsync(copy->sums_fd));
}

int
sw_copy_sync_name(const struct sw_pfs *pfs, struct sw_gfid gfid)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(pfs);

    return hidden_fd < 0 ? hidden_fd
                         : sw_pfs_sync_directory(hidden_fd, sw_pfs_bucket(pfs, gfid).text);
}

int
sw_copy_remove(const struct sw_pfs *pfs, int hidden_fd, struct sw_gfid gfid, uint64_t copy_id)
{
    static const char *const suffixes[] = {SW_MAP_SUFFIX, SW_CHECKSUMS_SUFFIX, ""};
    int rc = sw_window_release(pfs, hidden_fd, gfid, copy_id);

    for (size_t i = 0; rc == 0 && i < SW_COUNT(suffixes); i++) {
        rc = sw_pfs_unlink(hidden_fd, sw_pfs_copy_path(pfs, gfid, copy_id, suffixes[i]).text, 0);
        rc = rc == -ENOENT ? 0 : rc;
    }
    return rc;
}

int
sw_copy_read(const struct sw_copy *copy, void *buffer, size_t length, uint64_t offset)
{
    /* Past a window's last block come another stripe's bytes. */
    size_t inside =
        copy->origin ? sw_min(length, sw_sub_sat(sw_round_up(copy->size, SW_BLOCK_BYTES), offset))
                     : length;
    int rc = sw_read_padded(copy->data_fd, buffer, inside, copy->origin + offset);

    memset((char *)buffer + inside, 0, length - inside);
    if (rc < 0)
        return rc;
    return copy->checked ? sw_checksums_check(copy, buffer, length, offset)
                         : sw_copy_check_stamp(copy);
}

int64_t
sw_copy_seek(const struct sw_copy *copy, uint64_t offset, uint64_t limit, bool for_data)
{
    uint64_t end = copy->origin ? sw_max(sw_min(limit, copy->size), offset) : limit;
    int64_t found = (for_data ? sw_pfs_next_data : sw_pfs_next_hole)(
        copy->data_fd, copy->origin + offset, copy->origin + end);

    if (found < 0)
        return found;
    found -= (int64_t)copy->origin;
    return for_data && (uint64_t)found == end ? (int64_t)limit : found;
}

/* Changes part of one block: to the given bytes, or to a hole if there are none. */
static int
patch_block(struct sw_copy *copy, const void *bytes, size_t length, uint64_t offset)
{
    uint64_t start = sw_round_down(offset, SW_BLOCK_BYTES);
    char *block = malloc(SW_BLOCK_BYTES);
    if (!block)
        return -ENOMEM;

    /* The old bytes are verified, or the new checksum would hide damage. */
    int rc = sw_copy_read(copy, block, SW_BLOCK_BYTES, start);
    if (rc == 0 && bytes) {
        memcpy(block + (offset - start), bytes, length);
        rc = sw_write_all(copy->data_fd, bytes, length, offset);
    } else if (rc == 0) {
        memset(block + (offset - start), 0, length);
        rc = sw_pfs_zero(copy->data_fd, offset, length);
    }
    rc = rc < 0 ? rc : sw_checksums_update(copy, block, SW_BLOCK_BYTES, start);
    free(block);
    return rc;
}

static int
replace_blocks(struct sw_copy *copy, const void *bytes, uint64_t length, uint64_t offset)
{
    if (!bytes) {
        int rc = sw_pfs_zero(copy->data_fd, offset, length);
        return rc < 0 ? rc : sw_checksums_clear(copy, offset, length);
    }
    int rc = sw_write_all(copy->data_fd, bytes, length, offset);
    return rc < 0 ? rc : sw_checksums_update(copy, bytes, length, offset);
}

static int
change(struct sw_copy *copy, const char *bytes, uint64_t length, uint64_t offset)
{
    while (length > 0) {
        uint64_t skew = offset % SW_BLOCK_BYTES;
        bool whole = skew == 0 && length >= SW_BLOCK_BYTES;
        uint64_t step =
            whole ? sw_round_down(length, SW_BLOCK_BYTES) : sw_min(length, SW_BLOCK_BYTES - skew);
        int rc = whole ? replace_blocks(copy, bytes, step, offset)
                       : patch_block(copy, bytes, step, offset);
        if (rc < 0)
            return rc;
        bytes = bytes ? bytes + step : NULL;
        offset += step;
        length -= step;
    }
    return 0;
}

int
sw_copy_write(struct sw_copy *copy, const void *buffer, size_t length, uint64_t offset)
{
    /* Even a failed write may have grown the file. */
    copy->size = sw_max(copy->size, length ? offset + length : 0);
    return change(copy, buffer, length, offset);
}

int
sw_copy_zero(struct sw_copy *copy, uint64_t offset, uint64_t length)
{
    uint64_t end = sw_min(offset + length, sw_round_up(copy->size, SW_BLOCK_BYTES));

    return change(copy, NULL, sw_sub_sat(end, offset), offset);
}

int
sw_copy_resize(struct sw_copy *copy, uint64_t size)
{
    uint64_t boundary = sw_round_up(size, SW_BLOCK_BYTES);
    int rc = 0;

    if (size == copy->size)
        return 0;
    if (size < copy->size) {
        rc = change(copy, NULL, boundary - size, size);
        rc = rc < 0 ? rc : sw_checksums_truncate(copy, boundary);
    }
    rc = rc < 0 ? rc : sw_pfs_truncate(copy->data_fd, size);
    if (rc == 0)
        copy->size = size;
    return rc;
}
