#include "client/staging/client.h"
#include "lib/staging/npy.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define ATTEMPTS 16 /* an overwrite may remove a file between the reply and its reading */

struct response {
    struct sw_staging_request request;
    struct sw_staging_reply reply; /* its resource keeps the pieces in memory */
    char *payload;
};

static const struct sw_fragment *
fragments_of(const struct response *response)
{
    return (const struct sw_fragment *)(const void *)response->payload;
}

static int
request_box(spillway_staging *staging, const char *name, uint64_t version, enum spillway_type type,
            const struct spillway_box *box, int64_t timeout_ms, struct response *response)
{
    int rc = sw_client_request(&response->request, SW_STAGE_GET, name, version);

    response->request.timeout_ms = timeout_ms;
    rc = rc < 0 ? rc : sw_client_array(&response->request, type, box);
    return rc < 0 ? rc
                  : sw_client_call(staging, &response->request, &response->reply,
                                   &response->payload, NULL);
}

/* Reads only the rows that the region touches. */
static int
read_rows(int fd, const struct sw_fragment *fragment, const struct spillway_box *box,
          size_t element_bytes, void *data)
{
    struct spillway_box rows = fragment->piece;
    uint64_t strides[SPILLWAY_MAX_DIMENSIONS];
    struct stat status;

    if (fstat(fd, &status) == 0 &&
        (uint64_t)status.st_size != fragment->offset + sw_box_elements(&rows) * element_bytes)
        return -EBADMSG;
    rows.lower[0] = fragment->region.lower[0];
    rows.upper[0] = fragment->region.upper[0];

    uint64_t offset =
        fragment->offset + sw_box_strides(&fragment->piece, &rows, element_bytes, strides);
    size_t bytes = sw_box_elements(&rows) * element_bytes;
    char *buffer = malloc(bytes);
    int rc = buffer ? sw_read_padded(fd, buffer, bytes, offset) : -ENOMEM;
    if (rc == 0)
        sw_box_copy(data, box, buffer, &rows, &fragment->region, element_bytes);
    free(buffer);
    return rc;
}

static int
copy_from_file(const struct response *response, const struct sw_fragment *fragment, void *data)
{
    const char *directory = response->payload + response->reply.number * sizeof(*fragment);
    char path[PATH_MAX];
    int rc = sw_format(path, sizeof(path), "%s/%s", directory,
                       sw_piece_name(fragment->timestamp, &fragment->piece).text);
    SW_AUTO_FD fd = rc < 0 ? rc : sw_check(open(path, O_RDONLY | O_CLOEXEC));

    rc = fd < 0 ? fd
                : read_rows(fd, fragment, &response->request.box,
                            sw_type_of(response->request.type)->bytes, data);
    if (rc < 0)
        return sw_client_fail(rc == -ENOENT || rc == -ESTALE ? -ENOENT : -EIO,
                              "cannot read [%s] from %s: %s", sw_box_text(&fragment->region).text,
                              path, rc == -EBADMSG ? "its size has changed" : strerror(-rc));
    return 0;
}

static int
assemble(spillway_staging *staging, const struct response *response, void *data)
{
    int rc = 0;

    for (const struct sw_fragment *fragment = fragments_of(response);
         rc == 0 && fragment < fragments_of(response) + response->reply.number; fragment++) {
        char *base = NULL;

        if (fragment->timestamp != 0)
            rc = copy_from_file(response, fragment, data);
        else if ((rc = sw_client_map(staging, response->reply.owner, false, &base)) == 0)
            sw_box_copy(data, &response->request.box, base + fragment->offset, &fragment->piece,
                        &fragment->region, sw_type_of(response->request.type)->bytes);
    }
    return rc;
}

int
spillway_staging_get(spillway_staging *staging, const char *name, uint64_t version,
                     enum spillway_type type, const struct spillway_box *box, void *data,
                     int64_t timeout_ms)
{
    int rc = data ? -ENOENT : sw_client_fail(-EINVAL, "the data is NULL");

    for (int attempt = 0; rc == -ENOENT && attempt < ATTEMPTS; attempt++) {
        struct response response = {0};

        if ((rc = request_box(staging, name, version, type, box, timeout_ms, &response)) < 0)
            return rc;
        rc = assemble(staging, &response, data);
        sw_client_end(staging, response.reply.id);
        free(response.payload);
    }
    return rc;
}

struct view {
    struct sw_client_resource resource;
    struct spillway_view public;
};

static int
fill_view(spillway_staging *staging, const struct response *response, struct view *view)
{
    const struct sw_fragment *first = fragments_of(response);
    const struct spillway_box *box = &response->request.box;
    size_t element_bytes = sw_type_of(response->request.type)->bytes;
    char *base = NULL;

    view->public.is_copy = response->reply.number > 1 || first->timestamp != 0;
    if (view->public.is_copy) {
        view->public.data = view->resource.copy = malloc(sw_request_bytes(&response->request));
        (void)sw_box_strides(box, box, element_bytes, view->public.strides);
        return view->public.data ? assemble(staging, response, view->resource.copy)
                                 : sw_client_fail(-ENOMEM, "out of memory");
    }
    int rc = sw_client_map(staging, response->reply.owner, false, &base);
    if (rc == 0) {
        view->public.data = base + first->offset +
                            sw_box_strides(&first->piece, box, element_bytes, view->public.strides);
        view->resource.id = response->reply.id;
    }
    return rc;
}

int
spillway_staging_view(spillway_staging *staging, const char *name, uint64_t version,
                      enum spillway_type type, const struct spillway_box *box, int64_t timeout_ms,
                      const struct spillway_view **result)
{
    int rc = -ENOENT;

    for (int attempt = 0; rc == -ENOENT && attempt < ATTEMPTS; attempt++) {
        struct response response = {0};

        if ((rc = request_box(staging, name, version, type, box, timeout_ms, &response)) < 0)
            return rc;
        struct view *view = sw_client_add_resource(staging, sizeof(*view));
        rc = view ? fill_view(staging, &response, view) : sw_client_fail(-ENOMEM, "out of memory");
        if (!view || view->resource.id == 0)
            sw_client_end(staging, response.reply.id);
        free(response.payload);
        if (view && rc == 0)
            *result = &view->public;
        else if (view)
            sw_client_free_resource(&view->resource);
    }
    return rc;
}

void
spillway_staging_release(const struct spillway_view *view)
{
    if (view)
        sw_client_free_resource(
            (struct sw_client_resource *)(void *)((char *)view - offsetof(struct view, public)));
}

struct spillway_subscription {
    struct sw_client_resource resource;
    struct sw_staging_request request;
};

int
spillway_staging_subscribe(spillway_staging *staging, const char *name,
                           const struct spillway_box *box, uint64_t first_version,
                           spillway_subscription **subscription)
{
    struct sw_staging_request request;
    int rc = sw_client_request(&request, SW_STAGE_NEXT, name, first_version);

    rc = rc < 0 || !box ? rc : sw_client_array(&request, SPILLWAY_UINT8, box);
    if (rc < 0)
        return rc;
    *subscription = sw_client_add_resource(staging, sizeof(**subscription));
    if (!*subscription)
        return sw_client_fail(-ENOMEM, "out of memory");
    (*subscription)->request = request;
    return 0;
}

int
spillway_staging_next(spillway_subscription *subscription, int64_t timeout_ms, uint64_t *version)
{
    struct sw_staging_reply reply;

    subscription->request.timeout_ms = timeout_ms;
    int rc =
        sw_client_call(subscription->resource.staging, &subscription->request, &reply, NULL, NULL);
    if (rc == 0) {
        *version = reply.number;
        subscription->request.version = reply.number + 1;
    }
    return rc;
}

void
spillway_staging_unsubscribe(spillway_subscription *subscription)
{
    if (subscription)
        sw_client_free_resource(&subscription->resource);
}
