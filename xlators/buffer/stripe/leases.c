#include "xlators/buffer/stripe/leases.h"

#include "lib/buffer/lease/protocol.h"
#include "xlators/buffer/stripe/stripe_files.h"

#define MAX_LEASES 4096               /* on one file, from one client */
#define TICKET_NS (60 * SW_SECOND_NS) /* longer than any handshake */

struct stripe_lease {
    struct list_head link;
    uint64_t secret;
    uint64_t stripe;
    uint64_t issued_ns;
    const fd_t *holder; /* from the proof on. Not a reference */
    fd_t *fd;           /* likewise: on the stripe's file */
};

static struct sw_lease_ticket *
ticket_of(const struct task *task)
{
    const data_t *value = dict_get(task->reply.xattrs, (char *)task->args->name);
    struct sw_lease_ticket *ticket = value ? (void *)value->data : NULL;

    return ticket && value->len == sizeof(*ticket) && ticket->version == SW_LEASE_PROTOCOL_VERSION
               ? ticket
               : NULL;
}

int
leases_complete_ticket(struct task *task)
{
    struct sw_lease_ticket *ticket = ticket_of(task);
    uint64_t for_new_files = task->striper->stripe_bytes;
    struct iatt status;
    int rc = ticket ? task_refresh(task, &status) : -EOPNOTSUPP;

    if (rc < 0)
        return rc;
    ticket->is_striped = task->file->stripe_bytes > 0;
    ticket->stripe_bytes = task->file->stripe_bytes
                               ?: status.ia_size <= for_new_files ? for_new_files
                                                                  : 0;
    return 0;
}

static void
destroy(struct stripe_lease *lease)
{
    list_del(&lease->link);
    task_put_fd(&lease->fd);
    GF_FREE(lease);
}

int
leases_remember_ticket(struct task *task, uint64_t stripe)
{
    const struct sw_lease_ticket *ticket = ticket_of(task);
    struct stripe_lease *lease;
    struct stripe_lease *next;
    size_t count = 0;

    SW_LOCK_SCOPE(&task->file->lock);
    list_for_each_entry_safe (lease, next, &task->file->leases, link) {
        if (!lease->holder && sw_now_ns() - lease->issued_ns > TICKET_NS)
            destroy(lease);
        else
            count++;
    }
    if (!ticket || count >= MAX_LEASES)
        return -EBUSY;
    if (!(lease = sw_allocate(task->striper->xlator, sw_mt_file, sizeof(*lease))))
        return -ENOMEM;
    *lease = (struct stripe_lease){.secret = ticket->secrets.offset, stripe, sw_now_ns()};
    list_add_tail(&lease->link, &task->file->leases);
    return 0;
}

static struct stripe_lease *
__find(struct file *file, uint64_t secret)
{
    struct stripe_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        if (lease->secret == secret)
            return lease;
    }
    return NULL;
}

bool
leases_has_secret(struct file *file, uint64_t offset)
{
    SW_LOCK_SCOPE(&file->lock);
    return __find(file, offset);
}

static struct stripe_lease *
take(struct file *file, uint64_t secret)
{
    SW_LOCK_SCOPE(&file->lock);
    struct stripe_lease *lease = __find(file, secret);

    if (lease)
        list_del_init(&lease->link);
    return lease;
}

/* The leases on a stripe's replicas share a descriptor, so that each brick finds its own alone. */
static fd_t *
find_descriptor(struct file *file, const fd_t *holder, uint64_t stripe)
{
    const struct stripe_lease *lease;

    SW_LOCK_SCOPE(&file->lock);
    list_for_each_entry (lease, &file->leases, link) {
        if (lease->holder == holder && lease->stripe == stripe)
            return fd_ref(lease->fd);
    }
    return NULL;
}

/* Only for reading, so that the brick treats the stripe as it does when the mount writes it. */
static int
open_descriptor(struct task *task, uint64_t stripe, fd_t *anonymous, void *context)
{
    struct stripe_lease *lease = context;
    SW_AUTO_LOC loc = {.inode = inode_ref(anonymous->inode)};
    AUTO_FD *fd = fd_create(anonymous->inode, task->stub->frame->root->pid);
    AUTO_REPLY reply = {0};
    int rc = fd && inode_path(loc.inode, NULL, (char **)&loc.path) >= 0 ? 0 : -ENOMEM;

    gf_uuid_copy(loc.gfid, loc.inode->gfid);
    rc = rc < 0 ? rc : CALL(task, &reply, open, &loc, O_RDONLY, fd, NULL);
    lease->fd = rc < 0 ? NULL : fd_ref(fd_bind(fd));
    return rc;
}

static int
prove(struct task *task, struct stripe_lease *lease)
{
    const fd_t *holder = task->args->fd;
    struct sw_stripe_proof proof = {.flags = (uint64_t)holder->flags, task->file->stripe_bytes};
    SW_AUTO_DICT *xdata = dict_new();
    int rc = 0;

    pthread_mutex_lock(&task->file->lock);
    if (task->file->status.ia_prot.suid || task->file->status.ia_prot.sgid)
        proof.flags |= O_DSYNC; /* which rules out writing: only the mount would clear the bits */
    pthread_mutex_unlock(&task->file->lock);
    if (!(lease->fd = find_descriptor(task->file, holder, lease->stripe)))
        rc = stripe_files_act(task, lease->stripe, STRIPE_READ, open_descriptor, lease);
    rc = rc < 0 ? rc : lease->fd ? SW_PUT_MESSAGE(xdata, SW_STRIPE_PROOF_KEY, proof) : -ENXIO;
    return rc < 0
               ? rc
               : CALL(task, &task->reply, seek, lease->fd, task->args->offset, GF_SEEK_DATA, xdata);
}

int
leases_seek(struct task *task)
{
    struct stripe_lease *lease = take(task->file, (uint64_t)task->args->offset);

    if (!lease)
        return -ENXIO;

    bool ends = lease->holder;
    int rc = ends
                 ? CALL(task, &task->reply, seek, lease->fd, task->args->offset, GF_SEEK_DATA, NULL)
                 : prove(task, lease);
    if (ends || rc < 0) {
        destroy(lease);
        return rc;
    }
    SW_LOCK_SCOPE(&task->file->lock);
    lease->holder = task->args->fd;
    list_add_tail(&lease->link, &task->file->leases);
    return 0;
}

static struct stripe_lease *
__find_held(struct file *file, const fd_t *holder)
{
    struct stripe_lease *lease;

    list_for_each_entry (lease, &file->leases, link) {
        if (lease->holder == holder)
            return lease;
    }
    return NULL;
}

bool
leases_are_held(struct file *file, const fd_t *holder)
{
    SW_LOCK_SCOPE(&file->lock);
    return __find_held(file, holder);
}

static struct stripe_lease *
take_held(struct file *file, const fd_t *holder)
{
    SW_LOCK_SCOPE(&file->lock);
    struct stripe_lease *lease = __find_held(file, holder);

    if (lease)
        list_del_init(&lease->link);
    return lease;
}

void
leases_end(struct task *task)
{
    AUTO_REPLY reply = {0};

    for (struct stripe_lease *lease; (lease = take_held(task->file, task->args->fd));) {
        (void)CALL(task, &reply, flush, lease->fd, NULL);
        destroy(lease);
    }
}

void
leases_forget(struct file *file, const fd_t *holder)
{
    for (struct stripe_lease *lease; (lease = take_held(file, holder));)
        destroy(lease);
}
