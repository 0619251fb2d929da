/* A lookup imports a name that only the PFS has, and revalidates one that was not checked lately.
 */
#include "lib/buffer/pfs/directory_map.h"
#include "lib/buffer/pfs/foreign_file.h"
#include "lib/common/gluster_objects.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/import/inode.h"
#include "xlators/buffer/tier/import/revalidate.h"

/* It can be on the stack: storage/posix answers on the calling thread. */
struct lookup {
    loc_t *loc;
    dict_t *xdata;
    void *cookie;
};

static bool
predates_refresh(struct tier_check *check)
{
    SW_AUTO_INODE *inode = inode_grep(check->other->table, check->other, check->dentry.name);
    const struct tier_inode *state =
        inode && !IA_ISDIR(inode->ia_type) ? tier_inode_of(check->tier, inode) : NULL;

    return state && state->checked_ns <= check->tier->refreshed_ns;
}

/*
 * Each replica holds the lookup and asks its own importer. If each replaced a file that keeps
 * changing on the PFS, they would answer with different gfids, and the client would give EIO. So a
 * lookup takes what another importer has just brought, unless a refresh has come in between.
 */
static int
honour_refresh(struct tier_check *check, int result)
{
    if (result == TIER_CHECK_CHANGED && check->may_ask && check->takes_any_import &&
        predates_refresh(check)) {
        check->takes_any_import = false;
        (void)tier_check_ask(
            check, (struct sw_import_request){.op = SW_IMPORT_NAME, .dentry = check->dentry});
    }
    return result;
}

static int
import_name(struct tier_check *check)
{
    struct tier_inode *parent = tier_inode_of(check->tier, check->other);

    if (parent)
        parent->has_imports = true;
    int rc = tier_check_ask(
        check, (struct sw_import_request){.op = SW_IMPORT_NAME, .dentry = check->dentry});
    return rc < 0 ? rc : honour_refresh(check, TIER_CHECK_CHANGED);
}

static int
check_missing_name(struct tier_check *check)
{
    struct tier *tier = check->tier;
    struct stat status;
    SW_AUTO_FD hidden_fd = sw_pfs_open(&tier->pfs);
    SW_AUTO_FD parent_fd =
        hidden_fd < 0 ? hidden_fd : sw_directory_map_find(hidden_fd, check->dentry.parent, NULL);

    /* The replayer has yet to make the directory; or else a purge has taken its entry in the map.
     */
    if (parent_fd == -ENODATA)
        return tier_is_settled(tier, check->dentry.parent, IA_IFDIR) ? import_name(check) : -ENOENT;
    if (parent_fd < 0)
        return parent_fd == -ENOENT ? -ENOENT : -EIO;

    int rc = sw_pfs_stat(parent_fd, check->dentry.name, &status);
    tier_names_remember(tier, check->other, parent_fd);
    rc = rc < 0 ? rc : tier_is_foreign(tier, hidden_fd, &check->dentry, &status);
    if (rc <= 0)
        return rc < 0 ? rc : -ENOENT;

    tier_check_insist(check);
    return import_name(check);
}

/*
 * A client may still know a directory that the importer has forgotten. If that is under way, this
 * waits: DHT goes on with a call that some bricks refuse, and a listing would then lack their
 * names.
 */
static int
check_missing_directory(struct tier_check *check)
{
    SW_AUTO_FD hidden_fd = sw_pfs_open(&check->tier->pfs);
    SW_AUTO_FD fd = hidden_fd < 0 ? hidden_fd : sw_directory_map_find(hidden_fd, check->gfid, NULL);
    SW_AUTO_FD lock_fd =
        fd >= 0 && check->may_ask ? sw_import_lock(hidden_fd, sw_gfid_hash(check->gfid)) : -1;
    int rc = fd < 0 ? fd
                    : tier_check_ask(check, (struct sw_import_request){.op = SW_IMPORT_DIRECTORY,
                                                                       .gfid = check->gfid});

    return rc >= 0 || rc == -EINPROGRESS ? rc : check->fallback;
}

/* If it fails, the lookup shows what the volume has. */
static int
check_object(struct tier_check *check)
{
    struct tier_inode *state = tier_inode_of(check->tier, check->inode);
    SW_AUTO_FD hidden_fd = sw_pfs_open(&check->tier->pfs);
    int rc = tier_revalidate(check, hidden_fd, check->gfid,
                             check->dentry.name[0] ? &check->dentry : NULL, SW_OTHER_DETAILS);

    if (rc == 0 && state)
        state->checked_ns = check->since_ns;
    return rc >= 0 || rc == -EINPROGRESS ? honour_refresh(check, rc) : 0;
}

static bool
is_due(struct tier *tier, inode_t *inode, const struct iatt *status)
{
    uint64_t value = 0;
    const struct tier_inode *state = inode_ctx_get1(inode, tier->xlator, &value) == 0
                                         ? (struct tier_inode *)(uintptr_t)value
                                         : NULL;

    if (state && state->checked_ns > state->healed_ns && tier_is_fresh(tier, state->checked_ns))
        return false;
    return tier_is_settled(tier, sw_gfid_from(status->ia_gfid), status->ia_type);
}

static bool
has_own_pids(client_t *client, xlator_t *this)
{
#if SW_GLUSTER_MAJOR >= 11
    return client_ctx_get(client, this);
#else
    return client_ctx_get(client, this, &(void *){NULL}) == 0;
#endif
}

/*
 * DHT looks a directory up again while it holds the lock to heal it, which the importer would need
 * too. It does so under the pid that a mount with no-root-squash has for all its calls.
 */
static bool
is_from_user(call_frame_t *frame)
{
    client_t *client = frame->root->client;

    if (frame->root->pid == GF_CLIENT_PID_NO_ROOT_SQUASH)
        return client && !has_own_pids(client, frame->this);
    if (client)
        (void)client_ctx_set(client, frame->this, client);
    return tier_is_user(frame);
}

/* Returns a check without `run` if the brick's answer stands. */
static struct tier_check
choose_check(call_frame_t *frame, const loc_t *loc, int error, const struct iatt *status)
{
    struct tier *tier = frame->this->private;
    struct tier_check check = {.gfid = sw_gfid_from(error ? loc->gfid : status->ia_gfid)};
    bool is_named = loc->parent && loc->name &&
                    sw_dentry_set(&check.dentry, sw_gfid_from(loc->parent->gfid), loc->name) == 0;

    /* The server also looks names up for other calls, whose client may hold locks on them. */
    bool is_asked = frame->root->op == GF_FOP_LOOKUP;

    check.other = is_named ? loc->parent : NULL;
    check.takes_any_import = is_named;
    if (!error && is_asked && (is_named || IA_ISDIR(status->ia_type)) &&
        is_due(tier, loc->inode, status)) {
        check.run = check_object;
        check.inode = loc->inode;
    } else if (error == ENOENT && is_asked && is_named &&
               !sw_foreign_name_is_reserved(&check.dentry)) {
        check.run = check_missing_name;
        check.fallback = tier_names_may_have(tier, loc->parent, loc->name) ? -EIO : -ENOENT;
    } else if ((error == ENOENT || error == ESTALE) && !is_named &&
               sw_is_imported_gfid(check.gfid)) {
        check.run = check_missing_directory;
        check.fallback = -error;
    }
    return check;
}

static int
on_lookup(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error, inode_t *inode,
          struct iatt *status, dict_t *xdata, struct iatt *parent)
{
    const struct lookup *lookup = cookie;
    struct tier_check check = is_from_user(frame)
                                  ? choose_check(frame, lookup->loc, result < 0 ? error : 0, status)
                                  : (struct tier_check){0};
    call_stub_t *stub =
        check.run ? fop_lookup_stub(frame, sw_fop_lookup, lookup->loc, lookup->xdata) : NULL;

    if (stub) { /* a failed lookup's reply has these two as well */
        stub->args_cbk.inode = stub->args.loc.inode;
        stub->args_cbk.postparent = parent ? *parent : (struct iatt){0};
        return tier_check_hold(stub, check);
    }
    if (result == 0 && frame->root->pid == SW_IMPORTER_PID)
        tier_describe_to_importer(this->private, status, xdata);
    else if (result < 0 && frame->root->pid == SW_IMPORTER_PID && lookup->loc->parent &&
             lookup->loc->name)
        tier_import_begin(this->private, lookup->loc);
    return sw_lookup_cbk(frame, lookup->cookie, this, result, error, inode, status, xdata, parent);
}

int
tier_import_lookup(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *xdata)
{
    struct lookup lookup = {loc, xdata, sw_lookup_cookie()};

    SW_WIND(lookup, on_lookup, &lookup, loc, xdata);
    return 0;
}
