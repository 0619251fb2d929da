#include "lib/resilience/manifest.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MANIFEST_VERSION 1
#define UNFINISHED_NAME "new"

void
sw_manifest_clear(struct sw_manifest *manifest)
{
    free(manifest->header);
    *manifest = (struct sw_manifest){0};
}

static uint32_t
check_of(const struct sw_manifest *manifest, struct sw_gfid gfid)
{
    const size_t from = offsetof(struct sw_manifest_header, owners);

    return sw_crc(sw_crc(0, gfid.bytes, sizeof(gfid.bytes)), (const char *)manifest->header + from,
                  manifest->bytes - from);
}

static int
allocate(struct sw_manifest *manifest, uint64_t bytes)
{
    if (bytes < sizeof(*manifest->header) || bytes > SW_MANIFEST_MAX_BYTES)
        return -EBADMSG;
    *manifest = (struct sw_manifest){malloc(bytes), bytes};
    return manifest->header ? 0 : -ENOMEM;
}

int
sw_manifest_make(struct sw_manifest *manifest, struct sw_gfid gfid,
                 const uint32_t owners[SW_MAX_REPLICAS], const void *body, size_t body_bytes)
{
    int rc = allocate(manifest, sizeof(*manifest->header) + body_bytes);
    if (rc < 0)
        return rc;

    manifest->header->version = MANIFEST_VERSION;
    memcpy(manifest->header->owners, owners, sizeof(manifest->header->owners));
    memcpy(manifest->header + 1, body, body_bytes);
    manifest->header->check = check_of(manifest, gfid);
    return 0;
}

int
sw_manifest_validate(const struct sw_manifest *manifest, struct sw_gfid gfid)
{
    if (manifest->bytes < sizeof(*manifest->header))
        return -EBADMSG;
    if (manifest->header->version > MANIFEST_VERSION)
        return -EPROTONOSUPPORT;
    return manifest->header->version == MANIFEST_VERSION &&
                   manifest->header->check == check_of(manifest, gfid)
               ? 0
               : -EBADMSG;
}

int
sw_manifest_read(int directory_fd, struct sw_gfid gfid, struct sw_manifest *manifest)
{
    SW_AUTO_FD fd = sw_check(openat(directory_fd, sw_gfid_text(gfid).text, O_RDONLY | O_CLOEXEC));
    struct stat status = {0};
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));

    *manifest = (struct sw_manifest){0};
    rc = rc < 0 ? rc : allocate(manifest, (uint64_t)status.st_size);
    rc = rc < 0 ? rc : sw_read_padded(fd, manifest->header, manifest->bytes, 0);
    rc = rc < 0 ? rc : sw_manifest_validate(manifest, gfid);
    if (rc < 0)
        sw_manifest_clear(manifest);
    return rc;
}

int
sw_manifest_write(int directory_fd, struct sw_gfid gfid, const struct sw_manifest *manifest)
{
    SW_AUTO_FD fd = sw_check(openat(directory_fd, UNFINISHED_NAME,
                                    O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, S_IRUSR | S_IWUSR));
    int rc = fd < 0 ? fd : sw_write_all(fd, manifest->header, manifest->bytes, 0);

    rc = rc < 0 ? rc : sw_check(fsync(fd));
    rc = rc < 0 ? rc
                : sw_check(renameat(directory_fd, UNFINISHED_NAME, directory_fd,
                                    sw_gfid_text(gfid).text));
    return rc < 0 ? rc : sw_check(fsync(directory_fd));
}

bool
sw_owners_include(const uint32_t owners[SW_MAX_REPLICAS], uint32_t id)
{
    for (unsigned i = 0; id != 0 && i < SW_MAX_REPLICAS; i++) {
        if (owners[i] == id)
            return true;
    }
    return false;
}

bool
sw_owners_are_gone(const uint32_t owners[SW_MAX_REPLICAS], const struct sw_membership *membership)
{
    for (unsigned i = 0; i < SW_MAX_REPLICAS; i++) {
        if (sw_membership_find(membership, owners[i]))
            return false;
    }
    return sw_membership_is_complete(membership);
}
