#include "daemons/layout/builder.h"
#include "lib/common/units.h"

#include <inttypes.h>

#define LINK "read-costs"

/* The disk of the RADAR paper. On a faster device, replicas measure no gain and are dropped. */
static const struct sw_costs default_costs = {100000, 867000000, 6200000, 45000000};

void
calibration_load(void)
{
    SW_AUTO_FD directory_fd = sw_brick_open_state(builder.brick);
    struct sw_costs costs = {0};
    char text[128] = "";
    const char *rest = sw_read_link(directory_fd, LINK, text, sizeof(text)) == 0 && text[0] == '1'
                           ? text + 1
                           : NULL;

    rest = sw_parse_field(rest, SW_DAY_NS, &costs.network_ns);
    rest = sw_parse_field(rest, INT64_MAX, &costs.network_bytes_per_second);
    rest = sw_parse_field(rest, SW_DAY_NS, &costs.storage_ns);
    rest = sw_parse_field(rest, INT64_MAX, &costs.storage_bytes_per_second);

    LOCK_SCOPE(&builder.lock);
    builder.is_calibrated =
        rest && !*rest && costs.network_bytes_per_second && costs.storage_bytes_per_second;
    builder.costs = builder.is_calibrated ? costs : default_costs;
}

int
calibration_run(void)
{
    g_autofree struct sw_layout_reply *reply = g_new(struct sw_layout_reply, 1);
    SW_AUTO_FD directory_fd = sw_brick_open_state(builder.brick);
    struct sw_costs costs = {0};
    int rc = translator_call(SW_LAYOUT_CALIBRATE, (struct sw_gfid){0}, 0, reply);

    rc = rc < 0 ? rc : parts_time_network(&costs);
    if (rc < 0)
        return rc;

    g_autofree char *text = g_strdup_printf(
        "1 %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64, costs.network_ns,
        costs.network_bytes_per_second, reply->device.latency_ns, reply->device.bytes_per_second);
    rc = sw_replace_link(directory_fd, LINK, text);
    calibration_load();
    return rc;
}

json_t *
calibration_json(void)
{
    const struct sw_costs *costs = &builder.costs;

    return json_pack("{sf sI sf sI}", "network_seconds", sw_seconds(costs->network_ns),
                     "network_bytes_per_second", (json_int_t)costs->network_bytes_per_second,
                     "storage_seconds", sw_seconds(costs->storage_ns), "storage_bytes_per_second",
                     (json_int_t)costs->storage_bytes_per_second);
}
