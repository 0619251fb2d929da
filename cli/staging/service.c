/* spillway staging status, backup and restore. */
#include "cli/staging/common.h"
#include "lib/common/units.h"
#include "lib/program/foreach.h"

#include <inttypes.h>

static json_t *
call_broker(enum sw_staging_op op, GError **error)
{
    g_autoptr(spillway_staging) staging = staging_attach(error);
    g_autofree char *text = NULL;
    struct sw_staging_reply reply;

    if (!staging ||
        !staging_check(sw_client_call(staging,
                                      &(struct sw_staging_request){SW_STAGING_PROTOCOL, op}, &reply,
                                      &text, NULL),
                       error))
        return NULL;
    json_t *response = json_loads(text, 0, NULL);
    if (!response)
        sw_fail(error, "spillway-staged's answer is malformed");
    return response;
}

static void
print_node(const json_t *node)
{
    g_print("%10s %10s %10s %8" PRIu64 "  %s\n",
            sw_size_text(sw_json_count(node, "budget_bytes")).text,
            sw_size_text(sw_json_count(node, "used_bytes")).text,
            sw_size_text(sw_json_count(node, "undurable_bytes")).text,
            sw_json_count(node, "pieces"), sw_json_text(node, "host"));
    SW_FOREACH_JSON (application, json_object_get(node, "applications"))
        g_print("%45s%s: %" PRIu64 " attached\n", "", sw_json_text(application, "name"),
                sw_json_count(application, "processes"));
}

bool
command_staging_status(struct invocation *call, GError **error)
{
    g_autoptr(json_t) status = call_broker(SW_STAGE_STATUS, error);

    if (status && call->json) {
        print_json(json_incref(status));
    } else if (status) {
        g_print("Staging on volume %s: %s\n\n%10s %10s %10s %8s  %s\n",
                sw_json_text(status, "volume"),
                json_is_true(json_object_get(status, "healthy"))
                    ? "healthy"
                    : "NOT HEALTHY: Redis is unreachable, so this node is on its own",
                "budget", "used", "undurable", "pieces", "node");
        SW_FOREACH_JSON (node, json_object_get(status, "nodes"))
            print_node(node);
    }
    return status != NULL;
}

bool
command_staging_backup(struct invocation *call, GError **error)
{
    json_t *result = call_broker(SW_STAGE_BACKUP, error);

    if (result)
        print_result(call, result,
                     "All is in the volume: %" PRIu64 " nodes wrote %" PRIu64 " pieces.",
                     sw_json_count(result, "nodes"), sw_json_count(result, "pieces"));
    return result != NULL;
}

bool
command_staging_restore(struct invocation *call, GError **error)
{
    json_t *result = call_broker(SW_STAGE_RESTORE, error);

    if (result)
        print_result(call, result, "The index has all %" PRIu64 " pieces of the volume.",
                     sw_json_count(result, "pieces"));
    return result != NULL;
}
