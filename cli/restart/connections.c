#include "cli/restart/connections.h"

#include "cli/restart/bricks.h"
#include "lib/common/io.h"

#define RECONNECT_NS (3500 * SW_MILLISECOND_NS) /* a client tries every 3 s */
#define RETURN_TIMEOUT_NS (30 * SW_SECOND_NS)

static void
add_connection(json_t *hosts, guint brick, const xmlNode *client)
{
    g_autofree char *host = g_strdup(xml_text(client, "hostname"));
    char *port = strrchr(host, ':');
    if (!port)
        return;

    g_autofree char *name = g_strdup_printf("%u%s", brick, port);
    *port = '\0';
    if (!json_object_get(hosts, host))
        json_object_set_new(hosts, host, json_object());
    sw_json_set_count(json_object_get(hosts, host), name,
                      xml_count(client, "bytesRead") + xml_count(client, "bytesWrite"));
}

json_t *
connections_list(const struct volume *volume, GError **error)
{
    g_autoptr(xmlDoc) status = gluster_query(error, "volume", "status", volume->name, "clients");
    json_t *hosts = status ? json_object() : NULL;

    for (guint i = 0; status && i < volume->bricks->len; i++) {
        XML_FOREACH (client, bricks_find(status, volume_brick(volume, i)), "clientsStatus/client")
            add_connection(hosts, i, client);
    }
    return hosts;
}

/* A brick's own calls, such as the one that asks it this, have a single frame. */
bool
connections_have_calls(const struct volume *volume)
{
    g_autoptr(xmlDoc) status = gluster_query(NULL, "volume", "status", volume->name, "callpool");

    XML_FOREACH (node, xmlDocGetRootElement(status), "volStatus/volumes/volume/node") {
        XML_FOREACH (call, node, "callpoolStatus/callStack") {
            if (xml_count(call, "frameCount") > 1)
                return true;
        }
    }
    return !status;
}

/* A brick's connections are next to each other. */
static size_t
count_bricks(json_t *connections)
{
    uint64_t last = UINT64_MAX;
    size_t count = 0;
    const char *name;
    const json_t *bytes;

    json_object_foreach (connections, name, bytes) {
        uint64_t brick = g_ascii_strtoull(name, NULL, 10);

        count += brick != last;
        last = brick;
    }
    return count;
}

/* 0 while a host is missing. */
static size_t
count_if_all_are_back(json_t *before, json_t *now)
{
    size_t count = 1;
    const char *host;
    json_t *connections;

    json_object_foreach (before, host, connections) {
        if (count_bricks(json_object_get(now, host)) < count_bricks(connections))
            return 0;
    }
    json_object_foreach (now, host, connections)
        count += json_object_size(connections);
    return now ? count : 0;
}

void
connections_await_return(const struct volume *volume, json_t *before)
{
    size_t last = 0;

    for (uint64_t start_ns = sw_now_ns(); sw_now_ns() - start_ns < RETURN_TIMEOUT_NS;
         g_usleep(G_USEC_PER_SEC / 4)) {
        bool all_have_tried = sw_now_ns() - start_ns > RECONNECT_NS;
        g_autoptr(json_t) now = connections_list(volume, NULL);
        size_t count = count_if_all_are_back(before, now);

        if (count > 0 && count <= last && (all_have_tried || json_object_size(before) == 0))
            return;
        last = count;
    }
}
