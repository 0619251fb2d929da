#include "client/preload/pfs.h"

#include "lib/buffer/pfs/checksums.h"
#include "lib/common/mapping.h"

#include <string.h>

#define REFUSAL_NS SW_SECOND_NS
#define MAX_BLOCKS (SW_LEASE_MAX_NEED_BYTES / SW_BLOCK_BYTES)

/* On this host the path may be anything, so nothing is opened until it is known to be the file. */
static int
open_located(const struct sw_lease_location *location)
{
    SW_AUTO_FD fd = memchr(location->path, '\0', sizeof(location->path))
                        ? open(location->path, O_PATH | O_NOFOLLOW | O_CLOEXEC)
                        : -1;
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return -ENOENT;
    struct sw_lease_identity found = sw_lease_identity_of(&status);
    return memcmp(&found, &location->identity, sizeof(found)) == 0
               ? sw_check(open(sw_fd_path(fd, NULL).text, O_RDONLY | O_CLOEXEC))
               : -ESTALE;
}

static bool
locate(struct lease *lease)
{
    struct sw_lease_location location;
    struct sw_lease_reply reply;

    if (sw_now_ns() < lease->no_location_until_ns)
        return false;
    lease->no_location_until_ns = sw_now_ns() + REFUSAL_NS;
    if (!lease_ask(lease, (struct sw_lease_request){SW_LEASE_LOCATE}, &reply) || reply.error < 0 ||
        !lease_receive(lease, &location, sizeof(location)))
        return false;
    lease->no_location_until_ns = UINT64_MAX;
    lease->pfs_size = location.identity.size;
    lease->has_checksums = location.has_checksums;
    return own_fd_take(&lease->pfs_fd, open_located(&location)) == 0;
}

/* Whole blocks, which past the file's end are filled with zeros. */
static bool
read_blocks(struct lease *lease, char *bytes, size_t length, uint64_t offset)
{
    size_t present = sw_min(length, lease->pfs_size - offset);
    size_t count = length / SW_BLOCK_BYTES;
    struct sw_lease_reply reply;
    uint32_t sums[MAX_BLOCKS];

    if (through_mount((struct transfer){lease->pfs_fd.number, false, bytes, present, offset}) !=
            (ssize_t)present ||
        !lease_ask(lease,
                   (struct sw_lease_request){SW_LEASE_CHECK, .bytes = (uint32_t)length, offset},
                   &reply) ||
        reply.error < 0 || !lease_receive(lease, sums, count * sizeof(*sums)))
        return false;
    memset(bytes + present, 0, length - present);
    for (size_t i = 0; lease->has_checksums && i < count; i++) {
        if (sums[i] != sw_checksums_of_block(bytes + i * SW_BLOCK_BYTES))
            return false;
    }
    return true;
}

/* Reads the first part of the range. Returns its length, or 0. */
static size_t
read_part(struct lease *lease, struct transfer rest)
{
    size_t before = rest.offset % SW_BLOCK_BYTES;
    size_t length = sw_round_down(sw_min(rest.length, SW_LEASE_MAX_NEED_BYTES), SW_BLOCK_BYTES);

    if (before == 0 && length > 0)
        return read_blocks(lease, rest.buffer, length, rest.offset) ? length : 0;

    /* The lease's scratch memory may be the destination. */
    if (!lease->block)
        lease->block = sw_map_huge_page();
    char *block = lease->block;
    rest.length = sw_min(rest.length, SW_BLOCK_BYTES - before);
    if (!block || !transfer_fault_in(&rest) ||
        !read_blocks(lease, block, SW_BLOCK_BYTES, rest.offset - before))
        return 0;
    memcpy(rest.buffer, block + before, rest.length);
    return rest.length;
}

bool
pfs_transfer(struct lease *lease, const struct transfer *transfer)
{
    uint64_t end = transfer->offset + transfer->length;

    if (lease->writes || lease->page->has_ended || (lease->pfs_fd.number < 0 && !locate(lease)))
        return false;
    for (uint64_t offset = transfer->offset; offset < end;) {
        size_t moved =
            end <= lease->pfs_size ? read_part(lease, transfer_part(transfer, offset, end)) : 0;

        if (moved == 0) {
            own_fd_close(&lease->pfs_fd);
            return false;
        }
        offset += moved;
    }
    return true;
}
