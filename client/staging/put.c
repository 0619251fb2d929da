#include "client/staging/client.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SPARE_MAX_BYTES (16 * SW_MIB) /* beside a longer copy, one more request does not count */

struct spillway_buffer {
    struct belonging belonging;
    struct sw_staging_request request;
    char *data;
    bool is_kept; /* after its commit */
};

static int
write_part(spillway_staging *staging, struct sw_staging_request *request, const void *data)
{
    size_t element_bytes = sw_type_of(request->type)->bytes;
    struct sw_staging_reply reply;
    SW_AUTO_FD fd = -1;
    int rc = sw_client_call(staging, request, &reply, NULL, &fd);
    if (rc < 0)
        return rc;

    uint64_t bytes = sw_box_elements(&reply.box) * element_bytes;
    char *gathered = malloc(bytes);
    if (gathered)
        sw_box_copy(gathered, &reply.box, data, &request->box, &reply.box, element_bytes);
    rc = gathered ? sw_write_all(fd, gathered, bytes, reply.offset) : -ENOMEM;
    rc = rc < 0 ? rc : sw_check(fsync(fd));
    free(gathered);
    return rc < 0 ? sw_client_fail(rc, "cannot write to the volume: %s", strerror(-rc)) : 0;
}

/* Past the node's memory, straight into files that the daemon makes. */
static int
spool(spillway_staging *staging, struct sw_staging_request request, const void *data, bool is_spill)
{
    struct sw_staging_reply reply;

    request.op = SW_STAGE_SPOOL;
    request.number = is_spill;
    int rc = sw_client_call(staging, &request, &reply, NULL, NULL);
    if (rc < 0)
        return rc;

    request.op = SW_STAGE_PART;
    request.ticket = reply.ticket;
    for (request.number = 0; rc == 0 && request.number < reply.number; request.number++)
        rc = write_part(staging, &request, data);
    if (rc < 0) {
        sw_client_end(staging, request.ticket);
        return rc;
    }
    request.op = SW_STAGE_COMMIT;
    return sw_client_call(staging, &request, &reply, NULL, NULL);
}

/* Sets the request's ticket. -ENOMEM if the piece must be spooled. */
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

    staging->spare.ticket = 0;
    if (reply.ticket == 0 || staging->spare_bytes != bytes || !may_use_spare) {
        sw_client_end(staging, reply.ticket);
        rc = sw_client_call(staging, request, &reply, NULL, NULL);
    }
    if (rc < 0)
        return rc;
    *data = base + reply.offset;
    request->ticket = reply.ticket;
    /* Far cheaper than a fault for each page. Before Linux 5.14, they fault. */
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
    void *room = NULL;
    int rc = sw_client_request(&request, SW_STAGE_RESERVE, name, version);

    rc = rc < 0 ? rc : sw_client_array(&request, type, box);
    if (rc == 0 && (!data || (flags & ~SPILLWAY_DURABLE)))
        return sw_client_fail(-EINVAL, data ? "the flags are unknown" : "the data is NULL");
    if (rc < 0)
        return rc;

    rc = flags ? -ENOMEM : reserve(staging, &request, true, &room);
    if (rc < 0)
        return rc == -ENOMEM ? spool(staging, request, data, !flags) : rc;
    memcpy(room, data, sw_request_bytes(&request));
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
    spillway_buffer *buffer = sw_client_own(staging, sizeof(*buffer));
    if (!buffer)
        return sw_client_fail(-ENOMEM, "out of memory");

    rc = reserve(staging, &request, false, data);
    if (rc == -ENOMEM) {
        *data = buffer->belonging.copy = malloc(sw_request_bytes(&request));
        rc = *data ? 0
                   : sw_client_fail(-ENOMEM,
                                    "neither the service nor this process has that much memory");
    }
    if (rc < 0) {
        sw_client_disown(&buffer->belonging);
        return rc;
    }
    buffer->belonging.ticket = request.ticket;
    buffer->request = request;
    buffer->data = *data;
    *result = buffer;
    return 0;
}

int
spillway_staging_commit(spillway_buffer *buffer)
{
    struct belonging *belonging = &buffer->belonging;
    int rc = belonging->copy ? spool(belonging->staging, buffer->request, belonging->copy, true)
                             : commit(belonging->staging, &buffer->request, false);

    belonging->ticket = 0;
    sw_client_disown(belonging);
    return rc;
}

int
spillway_staging_commit_and_keep(spillway_buffer *buffer)
{
    spillway_staging *staging = buffer->belonging.staging;
    struct sw_staging_reply reply;

    if (buffer->is_kept)
        return sw_client_fail(-EINVAL, "the buffer has been committed already");
    buffer->is_kept = true;
    if (buffer->belonging.copy)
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
    /* Memory that stays private must not be given to this process again, so it keeps its ticket. */
    if (buffer->is_kept && !buffer->belonging.copy &&
        sw_client_remap(buffer->belonging.staging, buffer->data, sw_request_bytes(&buffer->request),
                        false) < 0)
        buffer->belonging.ticket = 0;
    sw_client_disown(&buffer->belonging);
}
