#include "xlators/buffer/tier/stripe/fops.h"

#include "lib/buffer/stripe/base_file.h"
#include "lib/common/hex.h"
#include "lib/common/units.h"
#include "xlators/buffer/tier/changes.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/import/fops.h"
#include "xlators/buffer/tier/request.h"
#include "xlators/buffer/tier/stripe/pause.h"
#include "xlators/buffer/tier/stripe/removal.h"
#include "xlators/common/stripe_messages.h"
#include "xlators/offload/offload_ops.h"

static struct tier_file *
file_of(xlator_t *this, inode_t *inode)
{
    return IA_ISREG(inode->ia_type)
               ? sw_file_of(((struct tier *)this->private)->table, inode, inode->gfid)
               : NULL;
}

static int
put_status(dict_t *dict, const char *key, const struct iatt *status)
{
    struct iatt *copy = gf_memdup(status, sizeof(*status));

    if (copy && dict_set_iatt(dict, (char *)key, copy, false) == 0)
        return 0;
    GF_FREE(copy);
    return -ENOMEM;
}

/* The attributes go where storage/posix puts them. Distribute tells a migration by the third. */
static int
on_noted(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
         struct iatt *before, struct iatt *after, dict_t *xdata)
{
    int rc = result < 0 ? -error : put_status(xdata, GF_PRESTAT, before);

    rc = rc < 0 ? rc : put_status(xdata, GF_POSTSTAT, after);
    rc = rc < 0 ? rc : sw_dict_set(xdata, DHT_IATT_IN_XDATA_KEY, after, sizeof(*after));
    return default_fsetxattr_cbk(frame, NULL, this, rc < 0 ? -1 : 0, -rc, rc < 0 ? NULL : xdata);
}

/* A change stands for the note: the base file gets its full length, or else an empty write. */
static int
take_note(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags, dict_t *xdata)
{
    static char none;
    struct sw_stripe_note note;

    if (sw_get_message(dict, SW_STRIPE_NOTE_KEY, &note, sizeof(note)) < 0 ||
        note.kind == SW_NOTE_RESIZE)
        return default_fsetxattr_failure_cbk(frame, EPROTO);
    if ((note.kind == SW_NOTE_WROTE || note.kind == SW_NOTE_CUT) && note.to > note.stripe_bytes) {
        STACK_WIND(frame, on_noted, this, this->fops->ftruncate, fd, (off_t)note.stripe_bytes,
                   dict);
        return 0;
    }

    struct iobref *iobref = iobref_new();
    if (!iobref)
        return default_fsetxattr_failure_cbk(frame, ENOMEM);
    STACK_WIND(frame, on_noted, this, this->fops->writev, fd, (&(struct iovec){&none}), 1, 0, 0,
               iobref, dict);
    iobref_unref(iobref);
    return 0;
}

/*
 * A note comes as a change of metadata, so that AFR heals the xattrs of a replica which misses it.
 * An fsetattr would not do: one that fails crashes a brick of Gluster 10.3, in its log message.
 */
int
tier_stripe_fsetxattr(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *dict, int flags,
                      dict_t *xdata)
{
    bool is_note = sw_dict_has(dict, SW_STRIPE_NOTE_KEY);

    if (!is_note && !sw_dict_has(dict, SW_STRIPE_DURABLE_XATTR))
        return tier_import_fsetxattr(frame, this, fd, dict, flags, xdata);

    struct tier_file *file = frame->root->uid == 0 ? file_of(this, fd->inode) : NULL;
    call_stub_t *stub = file ? fop_fsetxattr_stub(frame, take_note, fd, dict, flags, xdata) : NULL;
    if (!stub)
        return default_fsetxattr_failure_cbk(frame, file ? ENOMEM : EPERM);
    if (is_note)
        tier_pause_resume_after(file, stub);
    else
        tier_barrier_await(file->tier, stub);
    return 0;
}

static int
on_healed(call_frame_t *frame, void *cookie, xlator_t *this, int result, int error,
          struct iatt *before, struct iatt *after, dict_t *xdata)
{
    return default_setxattr_cbk(frame, NULL, this, result < 0 ? -1 : 0, error, NULL);
}

/*
 * Self-heal or rebalance has copied a layout here, and has not cut the base file yet if it must.
 * A replica that is healed may have missed changes to the stripes, so its copy counts as outdated.
 */
int
tier_stripe_on_layout_set(call_frame_t *frame, void *inode, xlator_t *this, int result, int error,
                          dict_t *xdata)
{
    struct tier_file *file = result == 0 ? file_of(this, inode) : NULL;
    int64_t base_bytes = file ? tier_file_size(file) : -ENOMEM;

    if (base_bytes < 0)
        return default_setxattr_cbk(frame, NULL, this, result, error, xdata);

    struct tier *tier = file->tier;
    pthread_mutex_lock(&file->base.lock);
    file->striping.is_stored =
        sw_base_file_read_layout(sw_brick_handle(tier->self.brick, file->base.gfid).path,
                                 tier->self.activation, (uint64_t)base_bytes,
                                 &file->striping.layout) == 1;
    struct sw_stripe_layout layout = file->striping.layout;
    pthread_mutex_unlock(&file->base.lock);
    tier_changes_announce(file);

    fd_t *fd = tier_is_self_heal(frame) && sw_has_stripes(&layout) ? fd_anonymous(inode) : NULL;
    if (!fd)
        return default_setxattr_cbk(frame, NULL, this, result, error, xdata);
    STACK_WIND(frame, on_healed, this, this->fops->ftruncate, fd, (off_t)layout.stripe_bytes, NULL);
    fd_unref(fd);
    return 0;
}

static int
want_copy(xlator_t *this, inode_t *inode, const data_t *value)
{
    struct tier_file *file = file_of(this, inode);
    char text[17] = "";
    uint64_t assembly;

    memcpy(text, value->data, sw_min((uint64_t)value->len, sizeof(text) - 1));
    if (!file || !file->striping.is_stripe || !sw_id_parse(text, &assembly))
        return EINVAL;
    pthread_mutex_lock(&file->base.lock);
    file->striping.wanted_assembly = assembly;
    file->striping.request_error = 0;
    pthread_mutex_unlock(&file->base.lock);
    tier_changes_announce(file);
    return 0;
}

int
tier_stripe_setxattr(call_frame_t *frame, xlator_t *this, loc_t *loc, dict_t *dict, int flags,
                     dict_t *xdata)
{
    const data_t *wanted = dict_get_sizen(dict, SW_STRIPE_COPY_XATTR);

    if (frame->root->uid == 0 && sw_dict_has(dict, SW_STRIPE_DURABLE_XATTR)) {
        call_stub_t *stub =
            fop_setxattr_stub(frame, default_setxattr_resume, loc, dict, flags, xdata);

        if (!stub)
            return default_setxattr_failure_cbk(frame, ENOMEM);
        tier_barrier_await(this->private, stub);
        return 0;
    }
    if (!wanted)
        return tier_import_setxattr(frame, this, loc, dict, flags, xdata);

    int error = frame->root->uid == 0 ? want_copy(this, loc->inode, wanted) : EPERM;
    return default_setxattr_cbk(frame, NULL, this, error ? -1 : 0, error, NULL);
}

static bool
must_stay(const char *name)
{
    return sw_is_layout_xattr(name) || strcmp(name, SW_STRIPE_LABEL_XATTR) == 0;
}

static int
keep_if_needed(dict_t *dict, char *name, data_t *value, void *unused)
{
    if (must_stay(name))
        dict_del(dict, name);
    return 0;
}

/* Self-heal removes all xattrs before it sets them. The file must not look plain in between. */
int
tier_stripe_removexattr(call_frame_t *frame, xlator_t *this, loc_t *loc, const char *name,
                        dict_t *xdata)
{
    if (name && must_stay(name))
        return default_removexattr_failure_cbk(frame, EPERM);
    if ((!name || !*name) && xdata)
        dict_foreach(xdata, keep_if_needed, NULL);
    return tier_import_removexattr(frame, this, loc, name, xdata);
}

/* Clients make stripe files as root. One belongs to its file's owner, and counts as theirs. */
int
tier_stripe_mknod(call_frame_t *frame, xlator_t *this, loc_t *loc, mode_t mode, dev_t device,
                  mode_t umask, dict_t *xdata)
{
    const data_t *value = xdata ? dict_get_sizen(xdata, SW_STRIPE_LABEL_XATTR) : NULL;
    char text[SW_STRIPE_LABEL_SIZE] = "";
    struct sw_stripe_label label;

    if (value && frame->root->uid == 0) {
        memcpy(text, value->data, sw_min((uint64_t)value->len, sizeof(text) - 1));
        if (sw_stripe_label_parse(text, &label) == 0) {
            frame->root->uid = label.owner;
            frame->root->gid = label.group;
        }
    }
    return tier_import_mknod(frame, this, loc, mode, device, umask, xdata);
}

/*
 * storage/posix answers with no xattrs at all if the file gains one while it lists them. The client
 * would then take the first stripe for the whole file.
 */
void
tier_stripe_complete_xattrs(xlator_t *this, const struct iatt *status, dict_t *xattrs)
{
    static const char *const names[] = {SW_SHARD_BLOCK_XATTR, SW_SHARD_SIZE_XATTR};
    const struct tier *tier = this->private;

    if (!IA_ISREG(status->ia_type) || !sw_is_stripe_size(status->ia_size) ||
        sw_dict_has(xattrs, SW_SHARD_BLOCK_XATTR))
        return;
    for (size_t i = 0; i < SW_COUNT(names); i++) {
        uint64_t numbers[4];
        ssize_t length =
            lgetxattr(sw_brick_handle(tier->self.brick, sw_gfid_from(status->ia_gfid)).path,
                      names[i], numbers, sizeof(numbers));

        if (length <= 0 || sw_dict_set(xattrs, names[i], numbers, (size_t)length) < 0)
            return;
    }
}

static int
read_page(struct tier_file *file, const char *number_text, struct sw_stripe_page *page)
{
    uint64_t number;
    SW_AUTO_FD fd = tier_file_open(file);
    int rc = fd < 0 ? fd : tier_file_error(file);

    if (rc < 0 || sw_parse_count(number_text, &number) < 0)
        return rc < 0 ? rc : -EINVAL;
    SW_LOCK_SCOPE(&file->base.lock);
    page->layout = file->striping.layout;
    return sw_base_file_read_page(sw_fd_path(fd, NULL).text, file->tier->self.activation, number,
                                  page);
}

static int
read_status(struct tier_file *file, struct sw_stripe_status *status)
{
    struct sw_stripe_label label;
    int64_t size = tier_file_size(file);
    int rc = size < 0 ? (int)size : tier_file_error(file);

    *status =
        (struct sw_stripe_status){.size = (uint64_t)size, .brick_id = file->tier->self.brick_id};
    if (sw_stripe_file_label(file->tier->self.brick, file->base.gfid, &label) == 0)
        status->label_hash = sw_stripe_label_hash(&label);
    SW_LOCK_SCOPE(&file->base.lock);
    status->copy_id = sw_is_drained(file->record.state) ? file->record.copy_id : 0;
    status->sum_is_inline = file->record.sum_is_inline;
    status->inline_sum = file->record.inline_sum;
    status->wanted_assembly = file->striping.wanted_assembly;
    status->error = (uint64_t)-file->striping.request_error;
    return rc;
}

static int
client_errno(int rc)
{
    return rc == -ENOENT ? ESTALE : sw_client_errno(rc);
}

static int
on_status_wanted(call_frame_t *frame, void *inode, xlator_t *this, int result, int error,
                 struct iatt *attributes, dict_t *xdata)
{
    struct tier_file *file = result < 0 ? NULL : file_of(this, inode);
    struct sw_stripe_status status;

    if (!file)
        return default_fstat_cbk(frame, NULL, this, result, error, attributes, xdata);

    SW_AUTO_DICT *reply = xdata ? dict_copy_with_ref(xdata, NULL) : dict_new();
    int rc = read_status(file, &status) ?: SW_PUT_MESSAGE(reply, SW_STRIPE_COPY_XATTR, status);
    return rc < 0 ? default_fstat_failure_cbk(frame, client_errno(rc))
                  : default_fstat_cbk(frame, NULL, this, result, error, attributes, reply);
}

int
tier_stripe_fstat(call_frame_t *frame, xlator_t *this, fd_t *fd, dict_t *xdata)
{
    if (frame->root->uid != 0 || !sw_dict_has(xdata, SW_STRIPE_COPY_XATTR))
        return sw_fop_fstat(frame, this, fd, xdata);
    SW_WIND(fstat, on_status_wanted, fd->inode, fd, xdata);
    return 0;
}

static bool
has_file(struct tier *tier, const char *text)
{
    struct sw_file_info info = {.kind = SW_KIND_GONE};
    struct sw_gfid gfid;

    const char *rest = sw_gfid_parse(text, &gfid);

    if (!rest)
        return false;
    tier_file_describe(tier, gfid, &info);
    return info.kind == SW_KIND_FILE || info.is_still_open ||
           (*rest == '+' && tier_removal_is_pending(tier, gfid));
}

bool
tier_stripe_answer(call_frame_t *frame, const inode_t *inode, const char *name)
{
    bool wants_page = strncmp(name, SW_STRIPE_PAGE_XATTR, strlen(SW_STRIPE_PAGE_XATTR)) == 0;
    struct sw_stripe_page page = {0};

    if (strncmp(name, SW_ALL_BRICKS_XATTR ".", sizeof(SW_ALL_BRICKS_XATTR)) == 0) {
        if (frame->root->uid == 0 &&
            has_file(frame->this->private, name + sizeof(SW_ALL_BRICKS_XATTR)))
            sw_reply_with_text(frame, name, "1");
        else
            default_getxattr_failure_cbk(frame, ESTALE);
        return true;
    }
    if (!wants_page)
        return false;

    struct tier_file *file = file_of(frame->this, (inode_t *)inode);
    int rc = !file                   ? -ENODATA
             : frame->root->uid != 0 ? -EPERM
                                     : read_page(file, name + strlen(SW_STRIPE_PAGE_XATTR), &page);
    sw_stripe_encode(&page, sizeof(page));
    if (rc < 0)
        default_getxattr_failure_cbk(frame, file && frame->root->uid == 0 ? client_errno(rc) : -rc);
    else
        sw_reply_with_bytes(frame, name, &page, sizeof(page));
    return true;
}
