#include "client/staging/client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SPARE_MAX_BYTES (16 * SW_MIB) /* for larger puts, saving a request gains nothing */

struct spillway_buffer {
    struct sw_client_resource resource;
    struct sw_staging_request request;
    char *data;
    bool is_kept; /* after its commit */
};

int
sw_client_spool(spillway_staging *staging, struct sw_staging_request request,
                sw_part_writer *write_part, const void *data, char **path)
{
    struct sw_staging_reply reply;

    request.op = SW_STAGE_SPOOL;
    int rc = sw_client_call(staging, &request, &reply, NULL, NULL);
    if (rc < 0)
        return rc;

    uint64_t parts = reply.number;
    request.op = SW_STAGE_PART;
    request.id = reply.id;
    for (request.number = 0; rc == 0 && request.number < parts; request.number++) {
        SW_AUTO_FD fd = -1;

        rc = sw_client_call(staging, &request, &reply, NULL, &fd);
        rc = rc < 0 ? rc : write_part(staging, &request, &reply, fd, data);
    }
    if (rc < 0) {
        sw_client_end(staging, request.id);
        return rc;
    }
    request.op = SW_STAGE_COMMIT;
    return sw_client_call(staging, &request, &reply, path, NULL);
}

static int
write_from_array(spillway_staging *staging, const struct sw_staging_request *request,
                 const struct sw_staging_reply *part, int fd, const void *data)
{
    uint64_t bytes = sw_box_bytes(&part->box, request->type);
    char *gathered = malloc(bytes);

    if (gathered)
        sw_box_copy(gathered, &part->box, data, &request->box, &part->box,
                    sw_type_of(request->type)->bytes);
    int rc = gathered ? sw_write_all(fd, gathered, bytes, part->offset) : -ENOMEM;
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    free(gathered);
    return rc < 0 ? sw_client_fail(rc, "cannot write to the volume: %s", strerror(-rc)) : 0;
}

static int
spool(spillway_staging *staging, struct sw_staging_request request, const void *data, bool is_spill)
{
    request.number = is_spill;
    return sw_client_spool(staging, request, write_from_array, data, NULL);
}

/* Sets the request's id. -ENOMEM if the piece must be spooled. */
static int
reserve(spillway_staging *staging, struct sw_staging_request *request, bool may_use_spare,
        void **data)
{
    struct sw_staging_reply reply = staging->spare;
    uint64_t bytes = sw_request_bytes(request);
    char *base = NULL;
    int rc = sw_client_map(staging, staging->user, true, &base);
    if (rc < 0)
        return rc;

    staging->spare.id = 0;
    if (reply.id == 0 || staging->spare_bytes != bytes || !may_use_spare) {
        sw_client_end(staging, reply.id);
        rc = sw_client_call(staging, request, &reply, NULL, NULL);
    }
    if (rc < 0)
        return rc;
    *data = base + reply.offset;
    request->id = reply.id;
    /* Far cheaper than a fault for each page, which is what happens before Linux 5.14. */
    if (reply.flag)
        (void)madvise(*data, bytes, MADV_POPULATE_WRITE);
    return 0;
}

static int
commit(spillway_staging *staging, struct sw_staging_request *request, bool wants_spare)
{
    struct sw_staging_reply reply;

    request->op = SW_STAGE_COMMIT;
    request->flag = wants_spare;
    int rc = sw_client_call(staging, request, &reply, NULL, NULL);
    if (rc == 0 && wants_spare) {
        staging->spare = reply;
        staging->spare_bytes = sw_request_bytes(request);
    }
    return rc;
}

int
spillway_staging_put(spillway_staging *staging, const char *name, uint64_t version,
                     enum spillway_type type, const struct spillway_box *box, const void *data,
                     unsigned flags)
{
    struct sw_staging_request request;
    void *memory = NULL;
    int rc = sw_client_request(&request, SW_STAGE_RESERVE, name, version);

    rc = rc < 0 ? rc : sw_client_array(&request, type, box);
    if (rc == 0 && (!data || (flags & ~SPILLWAY_DURABLE)))
        return sw_client_fail(-EINVAL, data ? "the flags are unknown" : "the data is NULL");
    if (rc < 0)
        return rc;

    rc = flags ? -ENOMEM : reserve(staging, &request, true, &memory);
    if (rc < 0)
        return rc == -ENOMEM ? spool(staging, request, data, !flags) : rc;
    memcpy(memory, data, sw_request_bytes(&request));
    return commit(staging, &request, sw_request_bytes(&request) <= SPARE_MAX_BYTES);
}

int
spillway_staging_reserve(spillway_staging *staging, const char *name, uint64_t version,
                         enum spillway_type type, const struct spillway_box *box,
                         spillway_buffer **result, void **data)
{
    struct sw_staging_request request;
    int rc = sw_client_request(&request, SW_STAGE_RESERVE, name, version);

    rc = rc < 0 ? rc : sw_client_array(&request, type, box);
    if (rc < 0)
        return rc;
    spillway_buffer *buffer = sw_client_add_resource(staging, sizeof(*buffer));
    if (!buffer)
        return sw_client_fail(-ENOMEM, "out of memory");

    rc = reserve(staging, &request, false, data);
    if (rc == -ENOMEM) {
        *data = buffer->resource.copy = malloc(sw_request_bytes(&request));
        rc = *data ? 0
                   : sw_client_fail(-ENOMEM,
                                    "neither the service nor this process has that much memory");
    }
    if (rc < 0) {
        sw_client_free_resource(&buffer->resource);
        return rc;
    }
    buffer->resource.id = request.id;
    buffer->request = request;
    buffer->data = *data;
    *result = buffer;
    return 0;
}

int
spillway_staging_commit(spillway_buffer *buffer)
{
    struct sw_client_resource *resource = &buffer->resource;
    int rc = resource->copy ? spool(resource->staging, buffer->request, resource->copy, true)
                            : commit(resource->staging, &buffer->request, false);

    resource->id = 0;
    sw_client_free_resource(resource);
    return rc;
}

int
spillway_staging_commit_and_keep(spillway_buffer *buffer)
{
    spillway_staging *staging = buffer->resource.staging;
    struct sw_staging_reply reply;

    if (buffer->is_kept)
        return sw_client_fail(-EINVAL, "the buffer has been committed already");
    buffer->is_kept = true;
    if (buffer->resource.copy)
        return spool(staging, buffer->request, buffer->data, true);

    int rc = sw_client_remap(staging, buffer->data, sw_request_bytes(&buffer->request), true);
    buffer->request.op = SW_STAGE_COMMIT_AND_KEEP;
    return rc < 0 ? rc : sw_client_call(staging, &buffer->request, &reply, NULL, NULL);
}

void
spillway_staging_cancel(spillway_buffer *buffer)
{
    if (!buffer)
        return;
    /*
     * If the pages stay private, the broker must not give them to this process again, so its
     * resource is not released.
     */
    if (buffer->is_kept && !buffer->resource.copy &&
        sw_client_remap(buffer->resource.staging, buffer->data, sw_request_bytes(&buffer->request),
                        false) < 0)
        buffer->resource.id = 0;
    sw_client_free_resource(&buffer->resource);
}
