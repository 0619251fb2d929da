#include "client/staging/client.h"

#include "lib/common/mapping.h"

#include "lib/common/ipc.h"

#include <grp.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static _Thread_local char last_error[2 * SW_CAUSE_SIZE];

const char *
spillway_staging_error(void)
{
    return last_error;
}

int
sw_client_fail(int error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(last_error, sizeof(last_error), format, arguments);
    va_end(arguments);
    return error;
}

int
sw_client_request(struct sw_staging_request *request, enum sw_staging_op op, const char *name,
                  uint64_t version)
{
    *request = (struct sw_staging_request){SW_STAGING_PROTOCOL, op, .version = version};
    if (!name || !*name || strlen(name) > SPILLWAY_MAX_NAME)
        return sw_client_fail(-EINVAL, "a name has 1 to %d bytes", SPILLWAY_MAX_NAME);
    memcpy(request->name, name, strlen(name));
    return 0;
}

int
sw_client_array(struct sw_staging_request *request, uint32_t type, const struct spillway_box *box)
{
    char cause[SW_CAUSE_SIZE];

    if (!sw_type_of(type))
        return sw_client_fail(-EINVAL, "there is no type %" PRIu32, type);
    int rc = sw_box_check(box, sw_type_of(type)->bytes, cause);
    if (rc < 0)
        return sw_client_fail(rc, "%s", cause);
    request->type = type;
    request->box = *box;
    return 0;
}

/* The socket stays open, or the broker would reuse the memory of the views and buffers. */
static int
mark_broken(spillway_staging *staging, int error)
{
    staging->is_broken = true;
    return sw_client_fail(error, error == -ENOMEM ? "out of memory"
                                                  : "spillway-staged has stopped: attach again");
}

int
sw_client_call(spillway_staging *staging, const struct sw_staging_request *request,
               struct sw_staging_reply *reply, char **payload, int *fd)
{
    SW_AUTO_FD passed = -1;

    *reply = (struct sw_staging_reply){0};
    if (staging->is_broken)
        return mark_broken(staging, -ENOTCONN);
    /* A broker that refuses the connection sends its reason without reading the request. */
    (void)sw_ipc_send(staging->fd, SW_IPC_BYTES(request, sizeof(*request)), SW_NO_DEADLINE);
    if (sw_ipc_receive(staging->fd, reply, sizeof(*reply), &passed, SW_NO_DEADLINE) < 0)
        return mark_broken(staging, -ENOTCONN);

    char *bytes = malloc(reply->length + 1);
    if (!bytes || sw_ipc_receive(staging->fd, bytes, reply->length, NULL, SW_NO_DEADLINE) < 0) {
        int error = bytes ? -ENOTCONN : -ENOMEM;
        free(bytes);
        return mark_broken(staging, error);
    }
    bytes[reply->length] = '\0';
    int rc = reply->error < 0   ? sw_client_fail(reply->error, "%s", bytes)
             : fd && passed < 0 ? sw_client_fail(-EMFILE, "this process has too many open files")
                                : 0;
    if (rc == 0 && fd)
        *fd = sw_steal(&passed);
    if (rc == 0 && payload)
        *payload = bytes;
    else
        free(bytes);
    return rc;
}

void
sw_client_end(spillway_staging *staging, uint64_t id)
{
    struct sw_staging_request request = {SW_STAGING_PROTOCOL, SW_STAGE_END, .id = id};

    if (id != 0 && !staging->is_broken)
        (void)sw_ipc_send(staging->fd, SW_IPC_BYTES(&request, sizeof(request)), SW_NO_DEADLINE);
}

int
sw_client_map(spillway_staging *staging, uint32_t owner, bool writable, char **base)
{
    struct sw_staging_request request = {SW_STAGING_PROTOCOL, SW_STAGE_MAP, .number = owner};
    struct sw_staging_reply reply;
    struct sw_client_mapping *mapping = staging->mappings;
    SW_AUTO_FD fd = -1;

    while (mapping && (mapping->owner != owner || mapping->writable != writable))
        mapping = mapping->next;
    if (!mapping) {
        int rc = sw_client_call(staging, &request, &reply, NULL, &fd);
        if (rc < 0)
            return rc;

        mapping = malloc(sizeof(*mapping));
        char *memory = mapping
                           ? sw_map_aligned(reply.number, PROT_READ | (writable ? PROT_WRITE : 0),
                                            MAP_SHARED, fd, 0)
                           : NULL;
        if (!memory) {
            free(mapping);
            return sw_client_fail(-ENOMEM,
                                  "cannot map %" PRIu64 " MiB of shared memory: see ulimit -v",
                                  reply.number / SW_MIB);
        }
        (void)madvise(memory, reply.number, MADV_DONTDUMP);
        *mapping = (struct sw_client_mapping){staging->mappings, owner,        writable, memory,
                                              reply.number,      sw_steal(&fd)};
        staging->mappings = mapping;
    }
    *base = mapping->base;
    return 0;
}

int
sw_client_remap(spillway_staging *staging, char *data, size_t bytes, bool is_private)
{
    const struct sw_client_mapping *mapping = staging->mappings;

    while (!mapping->writable)
        mapping = mapping->next;
    if (mmap(data, bytes, PROT_READ | PROT_WRITE,
             MAP_FIXED | (is_private ? MAP_PRIVATE | MAP_NORESERVE : MAP_SHARED), mapping->fd,
             data - mapping->base) == MAP_FAILED)
        return sw_client_fail(-ENOMEM, "cannot map shared memory: %s", strerror(errno));
    (void)madvise(data, bytes, MADV_DONTDUMP);
    return 0;
}

void *
sw_client_add_resource(spillway_staging *staging, size_t size)
{
    struct sw_client_resource *resource = calloc(1, size);

    if (resource) {
        resource->staging = staging;
        LIST_INSERT_HEAD(&staging->resources, resource, link);
    }
    return resource;
}

void
sw_client_free_resource(struct sw_client_resource *resource)
{
    LIST_REMOVE(resource, link);
    sw_client_end(resource->staging, resource->id);
    free(resource->copy);
    free(resource);
}

static int
connect_to_broker(void)
{
    const char *named = secure_getenv("SPILLWAY_STAGING_SOCKET");
    const char *path = named && *named ? named : SW_STAGING_SOCKET;
    int fd = sw_ipc_connect(path, SOCK_STREAM);

    if (fd < 0)
        return sw_client_fail(
            -ENOTCONN, "cannot reach spillway-staged at %s (%s): is it running on this node?", path,
            strerror(-fd));
    return fd;
}

static int
attach(const char *name, uint64_t group, uint64_t application, spillway_staging **result)
{
    struct sw_staging_request request;
    struct sw_staging_reply reply;
    int rc = sw_client_request(&request, SW_STAGE_ATTACH, name, 0);
    if (rc < 0)
        return rc;
    spillway_staging *staging = calloc(1, sizeof(*staging));
    if (!staging)
        return sw_client_fail(-ENOMEM, "out of memory");

    request.number = group;
    request.id = application;
    staging->fd = connect_to_broker();
    rc = staging->fd < 0 ? staging->fd : sw_client_call(staging, &request, &reply, NULL, NULL);
    if (rc < 0) {
        spillway_staging_detach(staging);
        return rc;
    }
    staging->user = reply.owner;
    staging->group = (uint32_t)reply.number;
    staging->application = reply.id;
    memcpy(staging->name, request.name, sizeof(staging->name));
    *result = staging;
    return 0;
}

int
spillway_staging_attach(const char *application, spillway_staging **staging)
{
    const char *name = secure_getenv("SPILLWAY_STAGING_GROUP");
    uint64_t group = SW_OWN_GROUP;

    *staging = NULL;
    if (name && *name && !name[strspn(name, "0123456789")]) {
        group = strtoull(name, NULL, 10);
    } else if (name && *name) {
        const struct group *entry = getgrnam(name);
        if (!entry)
            return sw_client_fail(-EINVAL,
                                  "SPILLWAY_STAGING_GROUP is %s, but there is no such group", name);
        group = entry->gr_gid;
    }
    return attach(application, group, 0, staging);
}

void
spillway_staging_token(const spillway_staging *staging, char token[SPILLWAY_TOKEN_SIZE])
{
    memset(token, 0, SPILLWAY_TOKEN_SIZE);
    (void)sw_format(token, SPILLWAY_TOKEN_SIZE, "1:%016" PRIx64 ":%08" PRIx32 ":%s",
                    staging->application, staging->group, staging->name);
}

int
spillway_staging_join(const char *token, spillway_staging **staging)
{
    char *end = NULL;
    uint64_t application =
        token && strncmp(token, "1:", 2) == 0 ? strtoull(token + 2, &end, 16) : 0;
    uint64_t group = application && *end == ':' ? strtoull(end + 1, &end, 16) : SW_OWN_GROUP;

    *staging = NULL;
    if (group >= SW_OWN_GROUP || *end != ':')
        return sw_client_fail(-EINVAL, "that is no token from spillway_staging_token");
    return attach(end + 1, group, application, staging);
}

void
spillway_staging_detach(spillway_staging *staging)
{
    if (!staging)
        return;
    sw_close(&staging->fd);
    for (struct sw_client_resource *next, *resource = LIST_FIRST(&staging->resources); resource;
         resource = next) {
        next = LIST_NEXT(resource, link);
        free(resource->copy);
        free(resource);
    }
    for (struct sw_client_mapping *next, *mapping = staging->mappings; mapping; mapping = next) {
        next = mapping->next;
        (void)munmap(mapping->base, mapping->size);
        sw_close(&mapping->fd);
        free(mapping);
    }
    free(staging);
}
