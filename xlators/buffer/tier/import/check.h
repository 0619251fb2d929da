/*
 * A check holds a call while a thread looks at the PFS for it.
 *
 * It first runs on a pool whose threads never wait for the importer. If it needs that, it runs
 * again on a second pool, so that long imports do not hold up the lookups that every create makes.
 * A thread that is stuck cannot be interrupted, so at the deadline the call goes on without its
 * check.
 */
#ifndef SW_XLATORS_BUFFER_TIER_IMPORT_CHECK_H
#define SW_XLATORS_BUFFER_TIER_IMPORT_CHECK_H

#include "lib/buffer/import_protocol.h"
#include "xlators/buffer/tier/tier.h"

/* How long a call that can do without the PFS waits for it. */
#define TIER_CHECK_PATIENCE_NS (3 * SW_SECOND_NS)

/* A result, beside 0 and errors: the call goes on, and its name may have another inode now. */
#define TIER_CHECK_CHANGED 1

struct tier_check {
    /* Returns 0 or TIER_CHECK_CHANGED to resume the call, or an error to fail it. */
    int (*run)(struct tier_check *check);

    /* The result if the PFS is away or too slow. With -EIO, the call waits until give-up-time. */
    int fallback;

    /* For `run`, which must not touch the stub. The inodes may be NULL. */
    inode_t *inode;
    inode_t *other;
    struct sw_gfid gfid;
    struct sw_dentry dentry;
    int flags;
    bool takes_any_import; /* of its name, even if the PFS has changed again since */

    /* The rest is set by tier_check_hold. */
    struct tier *tier;
    uint64_t since_ns;
    uint64_t deadline_ns;
    bool may_ask;
    char *client_uid;
    call_stub_t *stub; /* NULL once it has been answered */
    struct sw_work work;
    struct list_head link;
    bool is_stuck;
};

int tier_checks_start(struct tier *tier);
void tier_checks_stop(struct tier *tier);
void tier_checks_expire(struct tier *tier, uint64_t now_ns);
void tier_checks_dump(struct tier *tier);

/* Takes the stub, and always answers it in the end. Returns -ENOMEM if there is no stub. */
int tier_check_hold(call_stub_t *stub, struct tier_check check);

/* Makes a stub of the caller's `frame` for the check, and returns 0. */
#define TIER_HOLD(check, fop, resume, ...)                                                         \
    (tier_check_hold(fop_##fop##_stub(frame, resume, __VA_ARGS__), check) < 0                      \
         ? default_##fop##_failure_cbk(frame, ENOMEM)                                              \
         : 0)

/* From now on the call waits until give-up-time. With the second, it then fails. */
void tier_check_wait_longer(struct tier_check *check);
void tier_check_insist(struct tier_check *check);

/*
 * Sends the importer a request, and returns what sw_import_call does. In the first run it fails
 * with -EINPROGRESS, which `run` must return. A check that insists waits a moment for an importer
 * to start.
 */
int tier_check_ask(struct tier_check *check, struct sw_import_request request);

/* Has the caller's md-cache drop an inode, so that the kernel's retry after ESTALE reaches the
 * brick. */
void tier_check_invalidate(const struct tier_check *check, struct sw_gfid gfid);

#endif
