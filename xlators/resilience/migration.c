#include "xlators/resilience/migration.h"

#include "xlators/offload/held_call.h"

#define ANNOUNCEMENT_NS (2 * SW_SECOND_NS) /* for every server's glusterd to write its volfiles */
#define DEADLINE_NS (1500 * SW_SECOND_NS)  /* below Gluster's default frame-timeout */
#define PAUSE_MICROSECONDS 500000

/* Listed in statedumps as a call on the root directory. */
struct migration {
    struct sw_work work;
    struct sw_held_call held;
};

bool
res_migration_is_leaving(struct resilience *res)
{
    struct sw_membership membership;

    sw_peers_membership(res->peers, &membership);
    const struct sw_member *own = sw_membership_find(&membership, res->id);
    return own && own->leaving;
}

static int
stop_at_first(int directory_fd, const char *name, void *unused)
{
    return 1;
}

/* Checks in this order because a PUT stores its shard first, and checks for leaving afterwards. */
bool
res_migration_is_evacuated(struct resilience *res)
{
    return res_migration_is_leaving(res) &&
           sw_each_name(res->shards_fd, ".", stop_at_first, NULL) == 0;
}

/* The first leaving brick that may still hold shards, or NULL. */
static const struct sw_member *
find_holder(struct resilience *res, struct sw_membership *membership)
{
    (void)sw_peers_refresh(res->peers);
    sw_peers_membership(res->peers, membership);
    for (const struct sw_member *member = membership->members;
         member < membership->members + membership->count; member++) {
        struct sw_message message = {.op = SW_MSG_EVACUATED};

        if (member->leaving &&
            (sw_peers_ask(res->peers, member->status.id, &message) < 0 || !message.flag))
            return member;
    }
    return NULL;
}

/* Returns the error for the migration, or 0. */
static int
await_evacuation(struct resilience *res, uint64_t arrived_ns)
{
    struct sw_membership membership;

    for (bool logged = false; !res->stopping; usleep(PAUSE_MICROSECONDS)) {
        uint64_t waited_ns = sw_now_ns() - arrived_ns;
        const struct sw_member *holder = find_holder(res, &membership);

        if (!holder && waited_ns >= ANNOUNCEMENT_NS)
            return 0;
        if (holder && waited_ns >= DEADLINE_NS) {
            sw_log(res->xlator, ERROR, RES_MSG_MIGRATION_FAILED,
                   "the migration fails, since %s:%s still holds shards: once `spillway status` "
                   "is healthy, stop the remove-brick and start it again",
                   holder->host, holder->path);
            return EBUSY;
        }
        if (holder && !logged)
            sw_log(res->xlator, WARNING, RES_MSG_MIGRATION_WAITS,
                   "the migration waits for spillwayd to move the shards off %s:%s", holder->host,
                   holder->path);
        logged = logged || holder;
    }
    return ENOTCONN;
}

static void
answer_when_evacuated(struct sw_work *work)
{
    struct migration *migration = caa_container_of(work, struct migration, work);
    struct sw_file *root = migration->held.file;
    call_stub_t *stub = migration->held.stub;
    xlator_t *this = stub->frame->this;
    int error = await_evacuation(this->private, migration->held.since_ns);

    if (error)
        default_getxattr_failure_cbk(stub->frame, error);
    else
        default_getxattr_resume(stub->frame, this, &stub->args.loc, stub->args.name, NULL);
    (void)sw_held_call_put(&migration->held);
    sw_file_put(root);
    GF_FREE(migration);
}

bool
res_migration_hold(call_frame_t *frame, const inode_t *inode, const char *name)
{
    const struct resilience *res = frame->this->private;

    if (frame->root->pid != GF_CLIENT_PID_DEFRAG || !name ||
        !sw_gfid_equal(sw_gfid_from(inode->gfid), sw_root_gfid))
        return false;
    if (strcmp(name, GF_XATTR_LIST_NODE_UUIDS_KEY) != 0 &&
        strcmp(name, GF_XATTR_NODE_UUID_KEY) != 0)
        return false;

    loc_t loc = {.path = "/", .inode = (inode_t *)inode};
    gf_uuid_copy(loc.gfid, inode->gfid);
    struct migration *migration = sw_allocate(res->xlator, sw_mt_call, sizeof(*migration));
    struct sw_file *root = migration ? sw_file_get(res->files, sw_root_gfid) : NULL;
    call_stub_t *stub =
        root ? fop_getxattr_stub(frame, default_getxattr_resume, &loc, name, NULL) : NULL;
    if (!stub) {
        sw_file_put(root);
        GF_FREE(migration);
        default_getxattr_failure_cbk(frame, ENOMEM);
        return true;
    }
    sw_held_call_init(&migration->held, stub, root, NULL);
    migration->held.waits_for = "shards to leave the removed bricks";
    sw_pool_submit(res->migration_pool, &migration->work, answer_when_evacuated);
    return true;
}
