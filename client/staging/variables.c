#include "client/staging/client.h"

#include <string.h>

int
spillway_staging_describe(spillway_staging *staging, const char *name, int64_t timeout_ms,
                          enum spillway_type *type, unsigned *dimensions)
{
    struct sw_staging_request request;
    struct sw_staging_reply reply = {0};
    int rc = sw_client_request(&request, SW_STAGE_DESCRIBE, name, 0);

    request.timeout_ms = timeout_ms;
    rc = rc < 0 ? rc : sw_client_call(staging, &request, &reply, NULL, NULL);
    *type = (enum spillway_type)reply.type;
    *dimensions = (unsigned)reply.number;
    return rc;
}

int
spillway_staging_list(spillway_staging *staging, const char *name, uint64_t version,
                      struct spillway_entry **entries, size_t *count)
{
    struct sw_staging_request request = {SW_STAGING_PROTOCOL, SW_STAGE_LIST, .version = version};
    struct sw_staging_reply reply = {0};
    char *payload = NULL;
    int rc = name ? sw_client_request(&request, SW_STAGE_LIST, name, version) : 0;

    rc = rc < 0 ? rc : sw_client_call(staging, &request, &reply, &payload, NULL);
    *entries = (struct spillway_entry *)(void *)payload;
    *count = rc < 0 ? 0 : reply.length / sizeof(**entries);
    return rc;
}

static int
change_variable(spillway_staging *staging, enum sw_staging_op op, const char *name,
                uint64_t version, uint64_t number, const char *text)
{
    struct sw_staging_request request;
    struct sw_staging_reply reply;
    int rc = sw_client_request(&request, op, name, version);

    if (rc == 0 && (!text || sw_format(request.text, sizeof(request.text), "%s", text) < 0))
        return sw_client_fail(-EINVAL, "a class is inherit, never, or a code such as RS(6,4)");
    request.number = number;
    return rc < 0 ? rc : sw_client_call(staging, &request, &reply, NULL, NULL);
}

int
spillway_staging_delete(spillway_staging *staging, const char *name, uint64_t version)
{
    return change_variable(staging, SW_STAGE_DELETE, name, version, 0, "");
}

int
spillway_staging_retain(spillway_staging *staging, const char *name, uint64_t versions)
{
    return change_variable(staging, SW_STAGE_RETAIN, name, 0, versions, "");
}

int
spillway_staging_protect(spillway_staging *staging, const char *name, const char *redundancy)
{
    return change_variable(staging, SW_STAGE_PROTECT, name, 0, 0, redundancy);
}
