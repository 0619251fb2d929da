#include "daemons/spillwayd/buffer/replay/stale_replica.h"

#include "daemons/spillwayd/buffer/brick.h"
#include "lib/buffer/import_protocol.h"
#include "lib/buffer/pfs/attributes.h"

#define PATIENCE_NS (10 * SW_SECOND_NS)
#define RETRY_US 20000

static bool
is_replica(const struct tree *tree)
{
    return tree->owner->topology.replica_count > 1;
}

/* The importer may still be starting. One that cannot reach the other replicas gives an error. */
static int
ask(const struct tree *tree, struct sw_import_request request)
{
    uint64_t start_ns = sw_now_ns();
    uint64_t deadline_ns = start_ns + PATIENCE_NS;
    int rc;

    /* A point may have thousands of questions, and each would wait as long. */
    if (start_ns < tree->owner->next_question_ns)
        return -ENOTCONN;
    while ((rc = sw_import_call(tree->brick, request, deadline_ns)) == -ESRCH &&
           sw_now_ns() < deadline_ns && brick_is_alive(tree->owner))
        g_usleep(RETRY_US);
    if (rc < 0)
        tree->owner->next_question_ns = sw_now_ns() + (sw_now_ns() - start_ns) / 2;
    return rc;
}

static bool
is_denied(const struct tree *tree, struct sw_import_request request)
{
    return ask(tree, request) <= 0;
}

int
stale_replica_may_take_name(const struct tree *tree, const struct sw_dentry *dentry,
                            struct sw_gfid holder)
{
    struct sw_import_request request = {
        .op = SW_IMPORT_CONFIRM_NAME, .gfid = holder, .dentry = *dentry};
    int rc = is_replica(tree) ? ask(tree, request) : false;

    return rc < 0 ? -ESTALE : !rc;
}

bool
stale_replica_has_missed_rename(const struct tree *tree, struct sw_gfid directory)
{
    struct sw_import_request request = {.op = SW_IMPORT_CONFIRM_NAME, .gfid = directory};

    return is_replica(tree) && brick_view_dentry(tree, directory, &request.dentry) == 0 &&
           is_denied(tree, request);
}

bool
stale_replica_has_missed_attributes(const struct tree *tree, struct sw_gfid gfid)
{
    return is_replica(tree) &&
           is_denied(tree,
                     (struct sw_import_request){.op = SW_IMPORT_CONFIRM_ATTRIBUTES, .gfid = gfid});
}

bool
stale_replica_would_undo_attributes(const struct tree *tree, struct sw_gfid gfid, int source_fd,
                                    int pfs_fd)
{
    SW_AUTO_ATTRIBUTES own = {0};
    SW_AUTO_ATTRIBUTES shown = {0};

    if (!is_replica(tree) || sw_attributes_read(source_fd, &own) < 0 ||
        sw_attributes_read(pfs_fd, &shown) < 0)
        return false;

    struct sw_xattr_digest digests[] = {sw_attributes_digest(&own), sw_attributes_digest(&shown)};
    bool are_equal = own.status.st_mode == shown.status.st_mode &&
                     own.status.st_uid == shown.status.st_uid &&
                     own.status.st_gid == shown.status.st_gid &&
                     digests[0].acls == digests[1].acls && digests[0].others == digests[1].others;
    return !are_equal && stale_replica_has_missed_attributes(tree, gfid);
}
