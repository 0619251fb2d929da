#include "client/staging/export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SLAB_BYTES (256 * SW_MIB)

int
sw_client_append(int fd, const void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, length - done));
        int rc = count < 0 ? sw_check(-1) : 0;

        if (rc < 0)
            return sw_client_fail(rc, "cannot write the file: %s", strerror(-rc));
        done += (size_t)count;
    }
    return 0;
}

int
sw_client_await(spillway_staging *staging, const struct sw_staging_request *request)
{
    struct sw_staging_reply reply;
    int rc = sw_client_call(staging, request, &reply, NULL, NULL);

    sw_client_end(staging, reply.id);
    return rc;
}

/*
 * A slab is a contiguous part of the file: one index in each dimension before `cut`, a range in
 * that one, and everything in the rest.
 */
int
sw_client_export(spillway_staging *staging, const struct sw_staging_request *request, int fd)
{
    const struct spillway_box *box = &request->box;
    size_t element_bytes = sw_type_of(request->type)->bytes;
    uint64_t strides[SPILLWAY_MAX_DIMENSIONS] = {0};
    struct spillway_box slab = *box;
    char *buffer = malloc(sw_min(sw_request_bytes(request), SLAB_BYTES));
    int rc = buffer ? 0 : sw_client_fail(-ENOMEM, "out of memory");
    size_t cut = 0;

    (void)sw_box_strides(box, box, element_bytes, strides);
    while (strides[cut] > SLAB_BYTES)
        cut++;
    while (buffer && rc == 0 && slab.lower[0] < box->upper[0]) {
        for (size_t d = 0; d < cut; d++)
            slab.upper[d] = slab.lower[d] + 1;
        slab.upper[cut] =
            sw_min(slab.lower[cut] + SLAB_BYTES / sw_max(strides[cut], 1), box->upper[cut]);
        rc = spillway_staging_get(staging, request->name, request->version,
                                  (enum spillway_type)request->type, &slab, buffer,
                                  request->timeout_ms);
        rc = rc < 0 ? rc : sw_client_append(fd, buffer, sw_box_elements(&slab) * element_bytes);
        slab.lower[cut] = slab.upper[cut];
        for (size_t d = cut; d > 0 && slab.lower[d] == box->upper[d]; d--) {
            slab.lower[d] = box->lower[d];
            slab.lower[d - 1]++;
        }
    }
    free(buffer);
    return rc;
}

int
sw_client_entry(spillway_staging *staging, const char *name, uint64_t version,
                struct spillway_entry *entry)
{
    struct spillway_entry *entries;
    size_t count;
    int rc = spillway_staging_list(staging, name, version, &entries, &count);

    *entry = count > 0 ? entries[count - 1] : (struct spillway_entry){0};
    free(entries);
    if (rc == 0 && count == 0 && version == SPILLWAY_ALL_VERSIONS)
        return sw_client_fail(-ENOENT, "the variable has no versions");
    return rc == 0 && count == 0
               ? sw_client_fail(-ENOENT, "the variable has no version %" PRIu64, version)
               : rc;
}

static int
write_from_gets(spillway_staging *staging, const struct sw_staging_request *request,
                const struct sw_staging_reply *part, int fd, const void *unused)
{
    (void)lseek(fd, (off_t)part->offset, SEEK_SET);
    int rc = sw_client_export(staging, request, fd);
    return rc == 0 && fsync(fd) < 0
               ? sw_client_fail(-EIO, "cannot write the file: %s", strerror(errno))
               : rc;
}

int
spillway_staging_persist(spillway_staging *staging, const char *name, uint64_t version, char **path)
{
    struct sw_staging_request request;
    struct sw_staging_reply reply = {0};
    struct spillway_entry entry = {0};
    int rc = sw_client_request(&request, SW_STAGE_FLUSH, name, version);

    rc = rc < 0 ? rc : sw_client_entry(staging, name, version, &entry);
    request.version = entry.version;
    rc = rc < 0 ? rc : sw_client_array(&request, entry.type, &entry.bounds);
    rc = rc < 0 ? rc : sw_client_call(staging, &request, &reply, NULL, NULL);
    request.flag = true;
    return rc < 0 ? rc : sw_client_spool(staging, request, write_from_gets, NULL, path);
}
