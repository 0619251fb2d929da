#include "xlators/buffer/stripe/stripe_files.h"

#include "xlators/buffer/stripe/confirm.h"
#include "xlators/buffer/stripe/notes.h"

#define DIRECTORY_FRESH_NS SW_SECOND_NS /* as long as a mount trusts any directory's layout */
#define MAX_WORKERS 32
#define MAX_LOOKUPS 100 /* of a file that another client is making */
#define RETRY_NS (10 * SW_MILLISECOND_NS)

static bool
is_missing(int rc)
{
    return rc == -ENOENT || rc == -ESTALE;
}

static int
fetch_page(struct task *task, uint64_t number, struct sw_stripe_page *page)
{
    struct file *file = task->file;
    char name[sizeof(SW_STRIPE_PAGE_XATTR) + 20];
    AUTO_REPLY reply = {0};

    (void)sw_format(name, sizeof(name), SW_STRIPE_PAGE_XATTR "%" PRIu64, number);
    int rc = CALL(task, &reply, fgetxattr, task->args->fd ?: task->fd, name, NULL);
    rc = rc < 0 ? rc : sw_get_message(reply.xattrs, name, page, sizeof(*page));
    /* Recovery answers for a base file that is lost, and knows no map. */
    if (rc == -ENODATA)
        *page = (struct sw_stripe_page){
            {.stripe_bytes = file->stripe_bytes,
             .size = file->size,
             .unmapped = sw_round_up(file->size, file->stripe_bytes) / file->stripe_bytes}};
    else if (rc < 0)
        return rc;
    SW_LOCK_SCOPE(&file->lock);
    *file->page = *page;
    file->page_number = number;
    return 0;
}

int
stripe_files_read_page(struct task *task, uint64_t stripe)
{
    uint64_t number = stripe / SW_MAP_PAGE_STRIPES;

    if (task->has_page && task->page_number == number)
        return 0;

    int rc = fetch_page(task, number, &task->page);
    task->has_page = rc == 0;
    task->page_number = number;
    return rc;
}

static int
presence_of(struct task *task, uint64_t stripe)
{
    struct file *file = task->file;

    pthread_mutex_lock(&file->lock);
    enum sw_stripe_presence known = file->page_number == stripe / SW_MAP_PAGE_STRIPES
                                        ? sw_stripe_presence(file->page, stripe)
                                        : SW_STRIPE_HOLE;
    pthread_mutex_unlock(&file->lock);
    if (known != SW_STRIPE_HOLE)
        return (int)known;

    int rc = stripe_files_read_page(task, stripe);
    return rc < 0 ? rc : (int)sw_stripe_presence(&task->page, stripe);
}

static int
locate(inode_t *parent, const char *name, inode_t *known, loc_t *loc)
{
    loc->parent = inode_ref(parent);
    gf_uuid_copy(loc->pargfid, parent->gfid);
    loc->inode = known ? inode_ref(known) : inode_new(parent->table);
    if (known)
        gf_uuid_copy(loc->gfid, known->gfid);
    if (!loc->inode || inode_path(parent, name, (char **)&loc->path) < 0)
        return -ENOMEM;
    loc->name = strrchr(loc->path, '/') + 1;
    return 0;
}

/* Distribute takes calls only on an inode that is in the table. */
static int
link_found(const loc_t *loc, struct reply *reply, inode_t **inode)
{
    sw_inode_put(inode);
    *inode = inode_link(loc->inode, loc->parent, loc->name, &reply->after);
    return *inode ? 0 : -ENOMEM;
}

/* With a gfid to offer, a lookup completes an object whose creation was cut short. */
static int
look_up(struct task *task, inode_t *parent, const char *name, const unsigned char *offered,
        inode_t **inode)
{
    SW_AUTO_DICT *xdata = dict_new();
    SW_AUTO_LOC loc = {0};
    AUTO_REPLY reply = {0};
    int rc = xdata ? locate(parent, name, *inode, &loc) : -ENOMEM;

    if (rc == 0 && offered)
        rc = dict_set_gfuuid(xdata, "gfid-req", (unsigned char *)offered, true);
    rc = rc < 0 ? rc : CALL(task, &reply, lookup, &loc, xdata);
    return rc < 0 ? rc : link_found(&loc, &reply, inode);
}

static int
make_directory(struct task *task, inode_t **inode)
{
    SW_AUTO_DICT *xdata = dict_new();
    SW_AUTO_LOC loc = {0};
    AUTO_REPLY reply = {0};
    int rc =
        xdata ? locate(task->inode->table->root, SW_SHARD_DIRECTORY_NAME, NULL, &loc) : -ENOMEM;

    rc = rc < 0
             ? rc
             : dict_set_gfuuid(xdata, "gfid-req", (unsigned char *)sw_shard_directory.bytes, true);
    rc = rc < 0 ? rc : CALL(task, &reply, mkdir, &loc, 0755, 0, xdata);
    return rc < 0 ? rc : link_found(&loc, &reply, inode);
}

/* The shard directory, as it was looked up after that time. */
static int
find_directory(struct task *task, uint64_t since_ns, inode_t **directory)
{
    struct striper *striper = task->striper;
    inode_t *root = task->inode->table->root;
    int rc = 0;

    SW_LOCK_SCOPE(&striper->directory_lock);
    if (!striper->directory || striper->directory_ns < since_ns) {
        uint64_t began_ns = sw_now_ns();
        inode_t **found = &striper->directory;

        rc = look_up(task, root, SW_SHARD_DIRECTORY_NAME, sw_shard_directory.bytes, found);
        if (is_missing(rc) && (rc = make_directory(task, found)) == -EEXIST)
            rc = look_up(task, root, SW_SHARD_DIRECTORY_NAME, sw_shard_directory.bytes, found);
        if (rc == 0 && !sw_gfid_equal(sw_gfid_from((*found)->gfid), sw_shard_directory)) {
            sw_inode_put(found); /* a user made it before the volume was sharded */
            rc = -EIO;
        }
        striper->directory_ns = rc == 0 ? began_ns : 0;
    }
    sw_inode_put(directory);
    *directory = rc == 0 ? inode_ref(striper->directory) : NULL;
    return rc;
}

/* A miss counts only with the directory's present layout, and with all bricks up. */
static int
find(struct task *task, const char *name, inode_t **inode)
{
    SW_AUTO_INODE *directory = NULL;
    uint64_t began_ns = sw_now_ns();
    int rc = find_directory(task, 0, &directory);

    rc = rc < 0 ? rc : look_up(task, directory, name, NULL, inode);
    if (!is_missing(rc))
        return rc;
    rc = task_check_bricks(task);
    rc = rc < 0 ? rc : find_directory(task, began_ns, &directory);
    rc = rc < 0 ? rc : look_up(task, directory, name, NULL, inode);
    return is_missing(rc) ? task_check_bricks(task) ?: -ENOENT : rc;
}

static int
add_label(struct task *task, dict_t *xdata)
{
    struct sw_stripe_label label = {task->file->stripe_bytes};
    SW_AUTO_INODE *parent = inode_parent(task->inode, NULL, NULL);
    char text[SW_STRIPE_LABEL_SIZE];
    char *path = NULL;

    pthread_mutex_lock(&task->file->lock);
    label.owner = task->file->status.ia_uid;
    label.group = task->file->status.ia_gid;
    pthread_mutex_unlock(&task->file->lock);
    if (!parent || inode_path(task->inode, NULL, &path) < 0 || !strrchr(path, '/') ||
        sw_dentry_set(&label.dentry, sw_gfid_from(parent->gfid), strrchr(path, '/') + 1) < 0)
        (void)sw_dentry_set(&label.dentry, sw_root_gfid, "unnamed");
    GF_FREE(path);
    sw_stripe_label_format(&label, text);
    return sw_dict_set(xdata, SW_STRIPE_LABEL_XATTR, text, strlen(text));
}

static int
make(struct task *task, const char *name, inode_t **inode)
{
    SW_AUTO_INODE *directory = NULL;
    SW_AUTO_DICT *xdata = dict_new();
    SW_AUTO_LOC loc = {0};
    AUTO_REPLY reply = {0};
    uuid_t gfid;
    int rc = find_directory(task, sw_sub_sat(sw_now_ns(), DIRECTORY_FRESH_NS), &directory);

    gf_uuid_generate(gfid);
    rc = rc < 0 ? rc : add_label(task, xdata);
    rc = rc < 0 ? rc : dict_set_gfuuid(xdata, "gfid-req", gfid, true);
    rc = rc < 0 ? rc : locate(directory, name, NULL, &loc);
    rc = rc < 0 ? rc : CALL(task, &reply, mknod, &loc, S_IFREG | 0600, 0, 0, xdata);
    if (rc != -EEXIST)
        return rc < 0 ? rc : link_found(&loc, &reply, inode);

    for (int i = 1;
         (rc = look_up(task, directory, name, i == MAX_LOOKUPS ? gfid : NULL, inode)) < 0 &&
         (is_missing(rc) || rc == -ENODATA) && i < MAX_LOOKUPS;
         i++)
        (void)nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
    return rc;
}

static int
make_and_map(struct task *task, uint64_t stripe, const char *name, inode_t **inode)
{
    struct sw_stripe_note note = {.kind = SW_NOTE_MAP, .from = stripe};
    struct note_result result;
    int rc = make(task, name, inode);

    rc = rc < 0 ? rc : notes_send(task, note, &result);
    return rc < 0 ? rc : confirm_later(task, stripe);
}

/* For a stripe that may have a file, but has none. It may have been confirmed since the map was
 * read. */
static int
replace_missing(struct task *task, struct slot *slot, const char *name, enum stripe_use use)
{
    struct sw_stripe_page page;
    int rc = fetch_page(task, slot->stripe / SW_MAP_PAGE_STRIPES, &page);

    if (rc < 0)
        return rc;
    /* Recovery refuses to make the file if it may be lost, as it does for Gluster's sharding. */
    if (sw_stripe_presence(&page, slot->stripe) != SW_STRIPE_CONFIRMED)
        return use == STRIPE_EMPTY   ? 0
               : use == STRIPE_WRITE ? make_and_map(task, slot->stripe, name, &slot->inode)
                                     : make(task, name, &slot->inode);
    if (use == STRIPE_EMPTY)
        return make(task, name, &slot->inode);
    sw_log(task->striper->xlator, ERROR, STRIPE_MSG_LOST, "stripe %" PRIu64 " of %s is lost",
           slot->stripe, sw_gfid_text(sw_gfid_from(task->inode->gfid)).text);
    return STRIPE_IS_LOST;
}

/* Leaves the slot's inode NULL for a hole. */
static int
fill_slot(struct task *task, struct slot *slot, enum stripe_use use)
{
    struct sw_dentry dentry;
    int presence = presence_of(task, slot->stripe);

    if (presence < 0 || (presence == SW_STRIPE_HOLE && use != STRIPE_WRITE))
        return presence < 0 ? presence : 0;
    sw_stripe_file_dentry(sw_gfid_from(task->inode->gfid), slot->stripe, &dentry);
    /* What recovery gives a reader for a hole is no real file. */
    slot->is_writable = presence != SW_STRIPE_UNCONFIRMED || use == STRIPE_WRITE;
    if (presence == SW_STRIPE_HOLE)
        return make_and_map(task, slot->stripe, dentry.name, &slot->inode);

    int rc = find(task, dentry.name, &slot->inode);
    return rc == -ENOENT ? replace_missing(task, slot, dentry.name, use) : rc;
}

/* The slot forgets `failed`, if that is its inode. */
static int
open_stripe(struct task *task, uint64_t stripe, enum stripe_use use, const inode_t *failed,
            fd_t **fd)
{
    struct slot *slot = &task->file->slots[stripe % FILE_SLOTS];
    int rc = 0;

    SW_LOCK_SCOPE(&slot->lock);
    if (slot->stripe != stripe || slot->inode == failed ||
        (use != STRIPE_READ && !slot->is_writable))
        sw_inode_put(&slot->inode);
    slot->stripe = stripe;
    if (!slot->inode && (rc = fill_slot(task, slot, use)) < 0)
        sw_inode_put(&slot->inode);
    *fd = slot->inode ? fd_anonymous(slot->inode) : NULL;
    return slot->inode && !*fd ? -ENOMEM : rc;
}

int
stripe_files_open(struct task *task, uint64_t stripe, enum stripe_use use, fd_t **fd)
{
    if (stripe > 0)
        return open_stripe(task, stripe, use, NULL, fd);
    /* Only the caller's own reaches a file that has lost its name. */
    *fd = fd_ref(use == STRIPE_READ && task->args->fd ? task->args->fd : task->fd);
    return 0;
}

int
stripe_files_act(struct task *task, uint64_t stripe, enum stripe_use use, stripe_action *act,
                 void *context)
{
    AUTO_FD *fd = NULL;
    AUTO_FD *again = NULL;
    int rc = stripe_files_open(task, stripe, use, &fd);

    if (rc < 0 || !fd)
        return rc;
    rc = act(task, stripe, fd, context);
    if (stripe == 0 || (!is_missing(rc) && rc != -EBADF && rc != -EBADFD && rc != -EINVAL))
        return rc;
    rc = open_stripe(task, stripe, use, fd->inode, &again);
    return rc < 0 || !again ? rc : act(task, stripe, again, context);
}

/* The stripes of the task's page, which no worker replaces: each finds its own in it. */
struct round {
    struct task *task;
    _Atomic uint64_t next;
    uint64_t end;
    stripe_visitor *visit;
    void *context;
    _Atomic int rc;
};

static void *
work(void *argument)
{
    struct round *round = argument;

    THIS = round->task->striper->xlator;
    for (uint64_t stripe; round->rc == 0 && (stripe = round->next++) < round->end;) {
        int rc = sw_stripe_presence(&round->task->page, stripe) == SW_STRIPE_HOLE
                     ? 0
                     : round->visit(round->task, stripe, round->context);

        if (rc < 0)
            round->rc = rc;
    }
    return NULL;
}

static int
run_round(struct round *round)
{
    pthread_t workers[MAX_WORKERS];
    size_t wanted = sw_min(sw_sub_sat(round->end, round->next) / 4, MAX_WORKERS);
    size_t count = 0;

    while (count < wanted && gf_thread_create(&workers[count], NULL, work, round, "swstripe") == 0)
        count++;
    work(round);
    while (count > 0)
        pthread_join(workers[--count], NULL);
    return round->rc;
}

int
stripe_files_each(struct task *task, uint64_t from, uint64_t to, stripe_visitor *visit,
                  void *context)
{
    int rc = 0;

    task->has_page = false;
    while (rc == 0 && from < to && (rc = stripe_files_read_page(task, from)) == 0) {
        to = sw_min(to, sw_stripe_files_end(&task->page.layout));

        uint64_t end = sw_min(to, sw_round_up(from + 1, SW_MAP_PAGE_STRIPES));
        rc = run_round(&(struct round){task, from, end, visit, context});
        from = end;
    }
    return rc;
}
