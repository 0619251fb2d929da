#include "xlators/buffer/tier/lease/location.h"

#include "lib/buffer/pfs/checksums.h"
#include "lib/buffer/pfs/foreign_file.h"

/* A file that several read, or that is read again, goes through the brick and so into its cache. */
static bool
__is_lone_reader_of_stub(const struct tier_lease *lease)
{
    const struct tier_file *file = lease->file;

    return !lease->writes && !lease->has_ended && file->record.state == SW_STUB &&
           !file->is_dropped && !file->cached && file->opens == 1 && !file->striping.is_stripe &&
           file->striping.layout.stripe_bytes == 0;
}

static bool
begin(struct tier_lease *lease, struct sw_record *record)
{
    SW_LOCK_SCOPE(&lease->file->base.lock);
    *record = lease->file->record;
    lease->location.generation = lease->file->generation;
    lease->location.copy_id = record->copy_id;
    return !lease->file->was_read_on_pfs && __is_lone_reader_of_stub(lease);
}

static bool
is_still_valid(struct tier_lease *lease)
{
    struct tier_file *file = lease->file;

    SW_LOCK_SCOPE(&file->base.lock);
    file->was_read_on_pfs = true;
    return __is_lone_reader_of_stub(lease) && file->generation == lease->location.generation &&
           file->record.copy_id == lease->location.copy_id;
}

/* The holder is told the file's path, and may have no right to know of another. */
static bool
has_one_name(struct tier_file *file)
{
    SW_AUTO_FD fd = tier_file_open(file);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && status.st_nlink == 2; /* with Gluster's handle */
}

static int
open_copy(struct tier_lease *lease)
{
    const struct tier *tier = lease->file->tier;
    struct sw_gfid gfid = lease->file->base.gfid;
    struct sw_copy *copy = &lease->location.copy;
    struct sw_record record;

    tier_location_release(lease);
    if (!begin(lease, &record) || !has_one_name(lease->file))
        return -EBUSY;
    int rc = sw_is_imported(&record)
                 ? sw_foreign_file_open(&tier->pfs, tier->self.brick, gfid, copy)
                 : sw_copy_open(copy, &tier->pfs, gfid, &record, false);
    lease->location.is_open = rc == 0;
    return rc < 0 ? rc : sw_copy_check_stamp(copy);
}

static int
describe(const struct tier_lease *lease, struct sw_lease_location *location)
{
    const struct sw_copy *copy = &lease->location.copy;
    struct stat status;
    char *path = NULL;
    int rc = sw_check(fstat(copy->data_fd, &status));

    if (rc == 0) {
        location->identity = sw_lease_identity_of(&status);
        location->has_checksums = copy->checked;
        rc = inode_path(lease->fd->inode, NULL, &path) < 0 || path[0] != '/'
                 ? -ENOENT
                 : sw_format(location->path, sizeof(location->path), "%s%s",
                             lease->file->tier->pfs.root, path);
    }
    GF_FREE(path);
    return rc < 0 ? rc : 0;
}

int
tier_location_send(struct tier_lease *lease)
{
    struct sw_lease_location location = {0};
    int rc = open_copy(lease);

    rc = rc < 0 ? rc : describe(lease, &location);
    if (rc < 0)
        tier_location_release(lease);
    return tier_lease_send_reply(lease, rc, &location, rc < 0 ? 0 : sizeof(location));
}

int
tier_location_check(struct tier_lease *lease, uint64_t offset, uint64_t length)
{
    const struct sw_copy *copy = &lease->location.copy;
    uint32_t sums[SW_LEASE_MAX_NEED_BYTES / SW_BLOCK_BYTES] = {0};
    size_t count = length / SW_BLOCK_BYTES;
    int rc = !lease->location.is_open || (offset | length) % SW_BLOCK_BYTES != 0 ? -EINVAL
             : copy->checked ? sw_checksums_get(copy, sums, count, offset)
                             : sw_copy_check_stamp(copy);

    rc = rc < 0 || is_still_valid(lease) ? rc : -EBUSY;
    if (rc < 0)
        tier_location_release(lease);
    return tier_lease_send_reply(lease, rc, sums, rc < 0 ? 0 : count * sizeof(*sums));
}

void
tier_location_release(struct tier_lease *lease)
{
    if (lease->location.is_open)
        sw_copy_close(&lease->location.copy);
    lease->location.is_open = false;
}
