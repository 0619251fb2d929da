#include "cli/restart/bricks.h"

#include "lib/common/io.h"
#include "lib/program/foreach.h"

#define START_TIMEOUT_NS (120 * SW_SECOND_NS)
#define REPORT_NS (30 * SW_SECOND_NS)

const xmlNode *
bricks_find(xmlDoc *status, const struct volume_brick *brick)
{
    XML_FOREACH (node, xmlDocGetRootElement(status), "volStatus/volumes/volume/node") {
        if (strcmp(xml_text(node, "peerid"), brick->server_id) == 0 &&
            strcmp(xml_text(node, "path"), brick->path) == 0)
            return node;
    }
    return NULL;
}

bool
bricks_are_up(const struct volume *volume, GError **error)
{
    g_autoptr(xmlDoc) status = gluster_query(error, "volume", "status", volume->name);

    SW_FOREACH_ELEMENT (const struct volume_brick, brick, volume->bricks) {
        g_autofree char *path = sw_printable(brick->path);

        if (status && !xml_count(bricks_find(status, brick), "status"))
            return sw_fail(error, "brick %s:%s is down: see its log", brick->host, path);
    }
    return status;
}

/* Just after a brick has ended, glusterd may still take it for running, and not start it. */
bool
bricks_start(const struct volume *volume, GError **error)
{
    for (uint64_t start_ns = sw_now_ns(); sw_now_ns() - start_ns < START_TIMEOUT_NS;
         g_usleep(G_USEC_PER_SEC / 2)) {
        if (!volume_run(volume, "start", "force", NULL, error))
            return false;
        if (bricks_are_up(volume, NULL))
            return true;
    }
    return bricks_are_up(volume, error);
}

static bool
count_heals(const struct volume *volume, uint64_t *count, GError **error)
{
    g_autoptr(xmlDoc) summary =
        gluster_query(error, "volume", "heal", volume->name, "info", "summary");

    *count = 0;
    XML_FOREACH (brick, xmlDocGetRootElement(summary), "healInfo/bricks/brick") {
        g_autofree char *name = sw_printable(xml_text(brick, "name"));

        if (strcmp(xml_text(brick, "status"), "Connected") != 0)
            return sw_fail(error, "brick %s does not answer: see its log", name);
        if (xml_count(brick, "numberOfEntriesInSplitBrain") > 0)
            return sw_fail(error,
                           "brick %s has files in split brain: see `gluster volume heal %s "
                           "info split-brain`",
                           name, volume->name);
        *count += xml_count(brick, "totalNumberOfEntries");
    }
    return summary;
}

bool
bricks_await_heals(const struct volume *volume, GError **error)
{
    uint64_t count;

    for (uint64_t reported_ns = sw_now_ns(); count_heals(volume, &count, error);
         g_usleep(G_USEC_PER_SEC / 2)) {
        if (count == 0)
            return true;
        (void)volume_run(volume, "heal", NULL, NULL, NULL); /* its daemon may still be starting */
        if (sw_now_ns() - reported_ns > REPORT_NS) {
            g_printerr("Self-heal has %" G_GUINT64_FORMAT " files left.\n", count);
            reported_ns = sw_now_ns();
        }
    }
    return false;
}
