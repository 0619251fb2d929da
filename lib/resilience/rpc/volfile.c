#include "lib/resilience/rpc/volfile.h"

#include "lib/common/brick.h"
#include "lib/common/hash.h"

#define VOLFILE SW_GLUSTERD_DIRECTORY "/vols/%s/trusted-%s.tcp-fuse.vol"
#define FIRST_GRAPH_ID 1000 /* servers tell a process's connections apart by it */

static const char *
option_of(const xlator_t *xlator, const char *key)
{
    const data_t *value = dict_get(xlator->options, (char *)key);

    return value ? value->data : "";
}

static bool
is_listed(const char *list, const char *name)
{
    for (const char *at = list; (at = strstr(at, name)); at++) {
        if ((at == list || strchr(" ,", at[-1])) && strchr(" ,", at[strlen(name)]))
            return true;
    }
    return false;
}

static void
read_quorum(struct sw_membership *membership, const xlator_t *set)
{
    const char *type = option_of(set, "quorum-type");

    membership->quorum_count = (unsigned)strtoul(option_of(set, "quorum-count"), NULL, 10);
    if (strcmp(type, "fixed") == 0)
        membership->quorum = SW_QUORUM_FIXED;
    else if (strcmp(type, "auto") == 0 || (!*type && membership->replicas > 2))
        membership->quorum = SW_QUORUM_AUTO;
    else
        membership->quorum = SW_QUORUM_NONE;
}

static int
read_set(struct sw_connections *found, const xlator_t *distribute, xlator_t *set)
{
    static const char *const identity[] = {"remote-host", "remote-subvolume", "password"};
    struct sw_membership *membership = &found->membership;

    if (strcmp(set->type, "cluster/replicate") != 0 || *option_of(set, "thin-arbiter") ||
        *option_of(set, "arbiter-count"))
        return -EOPNOTSUPP;
    membership->replicas = 0;
    for (const xlator_list_t *child = set->children; child; child = child->next) {
        xlator_t *client = child->xlator;

        if (membership->count == SW_MAX_BRICKS || ++membership->replicas > SW_MAX_REPLICAS)
            return -E2BIG;
        found->clients[membership->count] = client;
        membership->members[membership->count++] = (struct sw_member){
            .host = option_of(client, "remote-host"),
            .path = option_of(client, "remote-subvolume"),
            .leaving = is_listed(option_of(distribute, "decommissioned-bricks"), set->name)};
        for (size_t i = 0; i < SW_COUNT(identity); i++) {
            const char *text = option_of(client, identity[i]);
            membership->digest = sw_hash(membership->digest, text, strlen(text));
        }
    }
    read_quorum(membership, set);
    return 0;
}

static int
read_graph(struct sw_connections *found)
{
    xlator_t *parent = found->graph->first;
    int rc = 0;

    while (parent &&
           !(parent->children && strcmp(FIRST_CHILD(parent)->type, "cluster/replicate") == 0))
        parent = parent->next;
    for (const xlator_list_t *set = parent ? parent->children : NULL; rc == 0 && set;
         set = set->next)
        rc = read_set(found, parent, set->xlator);
    return rc == 0 && found->membership.count == 0 ? -EOPNOTSUPP : rc;
}

/* Starts only the protocol/client translators. Their parents stay uninitialized. */
static int
connect_clients(const struct sw_connections *found, glusterfs_ctx_t *ctx)
{
    static _Atomic int graphs;

    found->graph->id = FIRST_GRAPH_ID + graphs++;
    found->graph->top = found->graph->first;
    for (xlator_t *xlator = found->graph->first; xlator; xlator = xlator->next)
        xlator->ctx = ctx;
    for (unsigned i = 0; i < found->membership.count; i++) {
        xlator_t *client = found->clients[i];

        dict_del_sizen(client->options, "event-threads"); /* it would resize the process's own */
        client->loglevel = GF_LOG_CRITICAL; /* or each call to a dead brick would be logged */
        if (xlator_init(client) != 0)
            return -ENOTCONN;
    }
    for (unsigned i = 0; i < found->membership.count; i++)
        xlator_notify(found->clients[i], GF_EVENT_PARENT_UP, NULL);
    return 0;
}

void
sw_volfile_disconnect(const struct sw_connections *connections)
{
    for (unsigned i = 0; i < connections->membership.count; i++)
        xlator_notify(connections->clients[i], GF_EVENT_PARENT_DOWN, NULL);
}

static void
take_options(struct sw_membership *membership, const struct sw_membership *newer)
{
    membership->quorum = newer->quorum;
    membership->quorum_count = newer->quorum_count;
    for (unsigned i = 0; i < membership->count; i++)
        membership->members[i].leaving = newer->members[i].leaving;
}

int
sw_volfile_connect(struct sw_connections *connections, glusterfs_ctx_t *ctx, const char *volume)
{
    char path[PATH_MAX];
    struct stat status;
    int rc = sw_format(path, sizeof(path), VOLFILE, volume, volume);

    rc = rc < 0 ? rc : sw_check(stat(path, &status));
    if (rc < 0 || sw_timespec_ns(status.st_mtim) == sw_timespec_ns(connections->modified))
        return rc;
    FILE *file = fopen(path, "re");
    if (!file)
        return sw_check(-1);

    struct sw_connections found = {.graph = glusterfs_graph_construct(file),
                                   .modified = status.st_mtim};
    (void)fclose(file);
    if (!found.graph)
        return -EBADMSG;
    connections->modified = found.modified;
    rc = read_graph(&found);
    if (rc < 0 || (found.membership.digest == connections->membership.digest &&
                   found.membership.replicas == connections->membership.replicas)) {
        if (rc == 0)
            take_options(&connections->membership, &found.membership);
        (void)glusterfs_graph_destroy(found.graph);
        return rc;
    }
    rc = connect_clients(&found, ctx);
    if (rc < 0)
        return rc;
    sw_volfile_disconnect(connections);
    *connections = found;
    return 1;
}
