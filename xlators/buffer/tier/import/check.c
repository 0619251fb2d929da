#include "xlators/buffer/tier/import/check.h"

#include "lib/buffer/pfs/membership.h"
#include "xlators/common/calls.h"

#include <glusterfs/upcall-utils.h>

#define THREADS 64                           /* at most, in each pool */
#define IMPORTER_START_NS (5 * SW_SECOND_NS) /* its client tries to reach a brick every 3 s */
#define IMPORTER_RETRY_US 20000

/* The importer may need a lock that the call's own client holds. */
#define IMPORTER_PATIENCE_NS (10 * SW_SECOND_NS)

struct tier_checks {
    struct sw_pool *pool;
    struct sw_pool *importer_pool;
    pthread_mutex_t lock; /* also guards each check's stub, fallback and deadline */
    struct list_head held;
    unsigned stuck; /* checks that have timed out on the PFS, and have not returned */
    _Atomic bool is_stopping;
    _Atomic bool all_have_joined;
};

int
tier_checks_start(struct tier *tier)
{
    struct tier_checks *checks = tier->checks =
        sw_allocate(tier->xlator, sw_mt_state, sizeof(*checks));
    if (!checks)
        return -ENOMEM;

    pthread_mutex_init(&checks->lock, NULL);
    INIT_LIST_HEAD(&checks->held);
    checks->pool = sw_pool_create_growing(tier->xlator, "swcheck", THREADS);
    checks->importer_pool = sw_pool_create_growing(tier->xlator, "swimport", THREADS);
    return checks->pool && checks->importer_pool ? 0 : -ENOMEM;
}

void
tier_checks_stop(struct tier *tier)
{
    if (!tier->checks)
        return;
    tier->checks->is_stopping = true;
    sw_pool_destroy(tier->checks->pool);
    sw_pool_destroy(tier->checks->importer_pool);
    GF_FREE(tier->checks);
}

/* Translators cache what they know of an object in the inode that it is looked up with. */
static void
renew_inode(loc_t *loc)
{
    inode_table_t *table = loc->inode->table;
    inode_t *inode = inode_grep(table, loc->parent, loc->name) ?: inode_new(table);

    if (inode) {
        inode_unref(loc->inode);
        loc->inode = inode;
        gf_uuid_copy(loc->gfid, inode->gfid);
    }
}

static void
answer(call_stub_t *stub, int result)
{
    loc_t *loc = &stub->args.loc;

    if (result == TIER_CHECK_CHANGED && stub->fop == GF_FOP_LOOKUP && loc->parent && loc->name)
        renew_inode(loc);
    if (result >= 0)
        call_resume(stub);
    else
        call_unwind_error(stub, -1, -result);
}

static call_stub_t *
__take_stub(struct tier_check *check)
{
    call_stub_t *stub = check->stub;

    check->stub = NULL;
    list_del_init(&check->link);
    return stub;
}

/* These say nothing about the path. */
static bool
is_outage(int rc)
{
    return rc == -ENOMEDIUM || rc == -EMEDIUMTYPE || rc == -ENOTCONN || rc == -EIO ||
           rc == -EAGAIN || rc == -ESRCH || rc == -ETIMEDOUT || rc == -ENODATA || rc == -EBADMSG ||
           rc == -ESHUTDOWN || rc == -EPROTO || rc == -EPROTONOSUPPORT;
}

static void
finish(struct tier_check *check, int result)
{
    struct tier_checks *checks = check->tier->checks;

    pthread_mutex_lock(&checks->lock);
    call_stub_t *stub = __take_stub(check);
    checks->stuck -= check->is_stuck;
    pthread_mutex_unlock(&checks->lock);

    if (stub && is_outage(result) && check->fallback == -EIO)
        tier_log(check->tier, ERROR, CHECK_FAILED, "%s of %s failed: %s", gf_fop_list[stub->fop],
                 sw_gfid_text(check->dentry.name[0] ? check->dentry.parent : check->gfid).text,
                 result == -ESRCH ? "spillwayd's importer is not running"
                                  : sw_pfs_strerror(result));
    if (stub)
        answer(stub, is_outage(result) ? check->fallback : result);
    if (check->inode)
        inode_unref(check->inode);
    if (check->other)
        inode_unref(check->other);
    GF_FREE(check->client_uid);
    GF_FREE(check);
}

static bool
is_awaited(const struct tier_check *check)
{
    SW_LOCK_SCOPE(&check->tier->checks->lock);
    return check->stub && !check->tier->checks->is_stopping;
}

static void
run(struct sw_work *work)
{
    struct tier_check *check = caa_container_of(work, struct tier_check, work);
    struct tier_checks *checks = check->tier->checks;
    int result = is_awaited(check) ? check->run(check) : -ETIMEDOUT;

    if (result != -EINPROGRESS || check->may_ask) {
        finish(check, result);
        return;
    }

    pthread_mutex_lock(&checks->lock);
    check->may_ask = true;
    check->deadline_ns = sw_max(check->deadline_ns, sw_now_ns() + IMPORTER_PATIENCE_NS);
    pthread_mutex_unlock(&checks->lock);
    sw_pool_submit(checks->importer_pool, work, run);
}

int
tier_check_hold(call_stub_t *stub, struct tier_check wanted)
{
    if (!stub)
        return -ENOMEM;

    struct tier *tier = stub->frame->this->private;
    const client_t *client = stub->frame->root->client;
    struct tier_checks *checks = tier->checks;
    struct tier_check *check = sw_allocate(tier->xlator, sw_mt_call, sizeof(*check));
    if (!check) {
        answer(stub, -ENOMEM);
        return 0;
    }

    *check = wanted;
    check->tier = tier;
    check->stub = stub;
    check->since_ns = sw_now_ns();
    check->deadline_ns =
        check->since_ns + (check->fallback == -EIO ? tier->give_up_ns : TIER_CHECK_PATIENCE_NS);
    check->client_uid = client && stub->fop != GF_FOP_LOOKUP ? gf_strdup(client->client_uid) : NULL;
    if (check->inode)
        inode_ref(check->inode);
    if (check->other)
        inode_ref(check->other);

    pthread_mutex_lock(&checks->lock);
    bool is_hung = checks->stuck > 0;
    list_add_tail(&check->link, &checks->held);
    pthread_mutex_unlock(&checks->lock);

    /* While the PFS hangs, calls that can do without it neither wait nor queue behind the others.
     */
    if (is_hung && check->fallback != -EIO)
        finish(check, -ETIMEDOUT);
    else
        sw_pool_submit(is_hung ? checks->importer_pool : checks->pool, &check->work, run);
    return 0;
}

void
tier_check_wait_longer(struct tier_check *check)
{
    SW_LOCK_SCOPE(&check->tier->checks->lock);
    check->deadline_ns = check->since_ns + check->tier->give_up_ns;
}

void
tier_check_insist(struct tier_check *check)
{
    tier_check_wait_longer(check);
    SW_LOCK_SCOPE(&check->tier->checks->lock);
    check->fallback = -EIO;
}

static call_stub_t *
take_overdue(struct tier_checks *checks, uint64_t now_ns, int *result)
{
    struct tier_check *check;

    SW_LOCK_SCOPE(&checks->lock);
    list_for_each_entry (check, &checks->held, link) {
        if (!check->may_ask && !check->is_stuck &&
            now_ns > check->since_ns + TIER_CHECK_PATIENCE_NS) {
            check->is_stuck = true;
            checks->stuck++;
        }
        if (now_ns > check->deadline_ns) {
            *result = check->fallback;
            return __take_stub(check);
        }
    }
    return NULL;
}

void
tier_checks_expire(struct tier *tier, uint64_t now_ns)
{
    call_stub_t *stub;
    int result;

    while ((stub = take_overdue(tier->checks, now_ns, &result))) {
        if (result == -EIO)
            tier_log(tier, ERROR, FOP_TIMED_OUT,
                     "%s failed: the PFS or the importer did not answer within give-up-time",
                     gf_fop_list[stub->fop]);
        answer(stub, result);
    }
}

void
tier_checks_dump(struct tier *tier)
{
    const struct tier_check *check;

    SW_LOCK_SCOPE(&tier->checks->lock);
    list_for_each_entry (check, &tier->checks->held, link)
        sw_dump_held_call(check->stub, check->since_ns, check->may_ask ? "importer" : "PFS");
}

/* Bricks differ while the volume is being enabled, upgraded or disabled, one server at a time. */
static int
check_membership(struct tier *tier)
{
    if (tier->frozen || tier->checks->all_have_joined)
        return tier->frozen ? SW_PFS_MIXED_BRICKS : 0;

    SW_AUTO_FD hidden_fd = sw_pfs_open(&tier->pfs);
    int rc = hidden_fd < 0 ? hidden_fd : sw_membership_check(hidden_fd);
    tier->checks->all_have_joined = rc == 0;
    return rc;
}

int
tier_check_ask(struct tier_check *check, struct sw_import_request request)
{
    struct tier *tier = check->tier;
    int membership = check_membership(tier);

    /* The volume stays as it is, and what was compared is compared again later. */
    if (membership == SW_PFS_MIXED_BRICKS)
        tier->refreshed_ns = sw_now_ns();
    if (membership < 0)
        return membership == SW_PFS_MIXED_BRICKS ? 0 : membership;
    if (request.op == SW_IMPORT_NAME && check->takes_any_import) {
        request.op = SW_IMPORT_NAME_ONCE;
        request.gfid = check->inode ? check->gfid : (struct sw_gfid){0};
    }
    while (check->may_ask) {
        int rc = sw_import_call(tier->self.brick, request, check->deadline_ns);
        bool may_be_starting = rc == -ESRCH || rc == -ENOTCONN || rc == -EIO;

        if (!may_be_starting || check->fallback != -EIO || tier->checks->is_stopping ||
            sw_now_ns() - check->since_ns > IMPORTER_START_NS)
            return rc;
        (void)usleep(IMPORTER_RETRY_US);
    }
    return -EINPROGRESS;
}

void
tier_check_invalidate(const struct tier_check *check, struct sw_gfid gfid)
{
    struct gf_upcall_cache_invalidation invalidation = {.flags = UP_INVAL_ATTR};
    struct gf_upcall upcall = {check->client_uid, .event_type = GF_UPCALL_CACHE_INVALIDATION,
                               .data = &invalidation};

    gf_uuid_copy(upcall.gfid, gfid.bytes);
    if (check->client_uid)
        (void)default_notify(check->tier->xlator, GF_EVENT_UPCALL, &upcall);
}
