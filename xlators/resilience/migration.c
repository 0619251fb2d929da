#include "xlators/resilience/migration.h"

#define ANNOUNCEMENT_NS (2 * SW_SECOND_NS) /* for every server's glusterd to write its volfiles */
#define DEADLINE_NS (1500 * SW_SECOND_NS)  /* below Gluster's default frame-timeout */
#define PAUSE_MICROSECONDS 500000

struct held {
    struct sw_work work;
    call_frame_t *frame;
    inode_t *root; /* the server keeps it until the reply */
    const char *name;
    uint64_t arrived_ns;
};

bool
res_is_leaving(struct resilience *res)
{
    return sw_peers_is_leaving(res->peers, res->id);
}

static int
stop_at_first(int directory_fd, const char *name, void *unused)
{
    return 1;
}

/* In this order, since a new shard is stored first and checked against leaving afterwards. */
bool
res_is_evacuated(struct resilience *res)
{
    return res_is_leaving(res) && sw_each_name(res->shards_fd, ".", stop_at_first, NULL) == 0;
}

/* The first leaving brick that may still hold shards, or NULL. */
static const struct sw_member *
find_holder(struct resilience *res, struct sw_membership *roster)
{
    (void)sw_peers_refresh(res->peers);
    sw_peers_roster(res->peers, roster);
    for (const struct sw_member *member = roster->members; member < roster->members + roster->count;
         member++) {
        struct sw_message message = {.op = SW_MSG_EVACUATED};

        if (member->leaving &&
            (sw_peers_ask(res->peers, member->standing.id, &message) < 0 || !message.flag))
            return member;
    }
    return NULL;
}

/* Returns the error for the migration, or 0. */
static int
await_evacuation(struct resilience *res, uint64_t arrived_ns, struct sw_membership *roster)
{
    for (bool logged = false; !res->stopping; usleep(PAUSE_MICROSECONDS)) {
        uint64_t waited_ns = sw_now_ns() - arrived_ns;
        const struct sw_member *holder = find_holder(res, roster);

        if (!holder && waited_ns >= ANNOUNCEMENT_NS)
            return 0;
        if (holder && waited_ns >= DEADLINE_NS) {
            res_log(res, ERROR,
                    "the migration fails, since %s:%s still holds shards: once `spillway status` "
                    "is healthy, stop the remove-brick and start it again",
                    holder->host, holder->path);
            return EBUSY;
        }
        if (holder && !logged)
            res_log(res, WARNING, "the migration waits for spillwayd to move the shards off %s:%s",
                    holder->host, holder->path);
        logged = logged || holder;
    }
    return ENOTCONN;
}

static void
answer_when_evacuated(struct sw_work *work)
{
    struct held *held = caa_container_of(work, struct held, work);
    xlator_t *this = held->frame->this;
    struct sw_membership *roster = malloc(sizeof(*roster));
    int error = roster ? await_evacuation(this->private, held->arrived_ns, roster) : ENOMEM;
    loc_t loc = {.path = "/", .inode = held->root};

    gf_uuid_copy(loc.gfid, held->root->gfid);
    if (error)
        default_getxattr_failure_cbk(held->frame, error);
    else
        default_getxattr_resume(held->frame, this, &loc, held->name, NULL);
    free(roster);
    free(held);
}

bool
res_migration_hold(call_frame_t *frame, const inode_t *inode, const char *name)
{
    const struct resilience *res = frame->this->private;

    if (frame->root->pid != GF_CLIENT_PID_DEFRAG || !name ||
        !sw_gfid_equal(sw_gfid_from(inode->gfid), sw_root_gfid))
        return false;
    bool wants_list = strcmp(name, GF_XATTR_LIST_NODE_UUIDS_KEY) == 0;
    if (!wants_list && strcmp(name, GF_XATTR_NODE_UUID_KEY) != 0)
        return false;

    struct held *held = malloc(sizeof(*held));
    if (!held) {
        default_getxattr_failure_cbk(frame, ENOMEM);
        return true;
    }
    *held =
        (struct held){.frame = frame,
                      .root = (inode_t *)inode,
                      .name = wants_list ? GF_XATTR_LIST_NODE_UUIDS_KEY : GF_XATTR_NODE_UUID_KEY,
                      .arrived_ns = sw_now_ns()};
    sw_pool_submit(res->migration_pool, &held->work, answer_when_evacuated);
    return true;
}
