#include "xlators/buffer/tier/stripe/layout.h"

#include "lib/buffer/stripe/base_file.h"
#include "xlators/buffer/tier/import/caller.h"
#include "xlators/buffer/tier/lease/lease.h"
#include "xlators/buffer/tier/request.h"
#include "xlators/common/stripe_messages.h"

static int
__store(struct tier_file *file, const char *path, const struct sw_stripe_layout *layout)
{
    struct tier_striping *striping = &file->striping;
    int rc = sw_base_file_write_layout(path, file->tier->self.activation,
                                       striping->is_stored ? &striping->layout : NULL, layout);

    if (rc == 0) {
        striping->layout = *layout;
        striping->is_stored = true;
    }
    return rc;
}

/*
 * A base file is as long as its stripe, or as the whole file if that is less. It is cut before the
 * size is stored, so a shorter one stands for a truncation. Gluster's sharding has no such rule.
 */
static int
__reconcile(struct tier_file *file, const char *path, uint64_t base_bytes)
{
    struct tier_striping *striping = &file->striping;
    struct sw_stripe_layout layout = striping->layout;
    uint64_t expected = sw_min(layout.size, layout.stripe_bytes);

    if (base_bytes == expected)
        return 0;
    if (!striping->is_stored && base_bytes < expected)
        return sw_is_resident(file->record.state) ? sw_check(truncate(path, (off_t)expected)) : 0;
    if (sw_has_stripes(&layout)) {
        layout.truncations++;
        layout.is_truncating = true;
    }
    layout.size = base_bytes;
    return __store(file, path, &layout);
}

bool
tier_striping_identify(struct tier *tier, struct sw_gfid gfid, struct sw_stripe_id *id)
{
    return tier->has_shard_directory && sw_stripe_file_identify(tier->self.brick, gfid, id);
}

int
__tier_striping_load(struct tier_file *file)
{
    struct tier_striping *striping = &file->striping;
    struct sw_handle handle = sw_brick_handle(file->tier->self.brick, file->base.gfid);
    struct stat status;
    int rc = sw_check(lstat(handle.path, &status));

    striping->is_stripe = tier_striping_identify(file->tier, file->base.gfid, &striping->id);
    if (rc < 0 || !S_ISREG(status.st_mode))
        return rc;
    rc = sw_base_file_read_layout(handle.path, file->tier->self.activation,
                                  (uint64_t)status.st_size, &striping->layout);
    striping->is_stored = rc == 1;
    /* Rebalance fills a file while it has the sticky bit alone. */
    if (rc < 0 || striping->layout.stripe_bytes == 0 || (status.st_mode & ALLPERMS) == S_ISVTX)
        return rc < 0 ? rc : 0;
    return __reconcile(file, handle.path, (uint64_t)status.st_size);
}

struct sw_stripe_layout
tier_striping_layout(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return file->striping.layout;
}

bool
tier_striping_has_stripes(struct tier_file *file)
{
    SW_LOCK_SCOPE(&file->base.lock);
    return sw_has_stripes(&file->striping.layout);
}

void
tier_striping_describe(struct tier *tier, struct sw_file_info *info)
{
    struct sw_handle handle = sw_brick_handle(tier->self.brick, info->gfid);
    struct tier_file *file = sw_file_find(tier->table, info->gfid);
    struct sw_stripe_label label;

    if (!file && getxattr(handle.path, SW_SHARD_BLOCK_XATTR, NULL, 0) > 0)
        file = sw_file_get(tier->table, info->gfid);
    if (file) {
        pthread_mutex_lock(&file->base.lock);
        info->layout = file->striping.layout;
        info->is_stripe = file->striping.is_stripe;
        info->stripe = file->striping.id;
        info->wanted_assembly = file->striping.wanted_assembly;
        pthread_mutex_unlock(&file->base.lock);
        sw_file_put(file);
    } else {
        info->is_stripe = tier_striping_identify(tier, info->gfid, &info->stripe);
    }
    if (info->is_stripe)
        info->pinned =
            sw_stripe_file_label(tier->self.brick, info->gfid, &label) == 0 && label.is_pinned;
}

static bool
is_about_map(const struct sw_stripe_note *note)
{
    return note->kind == SW_NOTE_MAP || note->kind == SW_NOTE_CONFIRM;
}

int
tier_striping_classify(struct tier_request *request)
{
    const call_stub_t *stub = request->call.stub;
    struct sw_stripe_note *note = &request->note;

    if (!stub->args.xdata)
        return 0;
    if (stub->fop == GF_FOP_READ)
        request->reads_whole_copy = sw_dict_has(stub->args.xdata, SW_STRIPE_FROM_COPY_KEY);
    /* From a client that has kept Gluster's sharding, and so would change stripes unnoticed. */
    if (stub->fop == GF_FOP_WRITE && sw_dict_has(stub->args.xdata, GLUSTERFS_WRITE_UPDATE_ATOMIC))
        return EPERM;
    if (stub->fop != GF_FOP_WRITE && stub->fop != GF_FOP_FTRUNCATE)
        return 0;

    int rc = sw_get_message(stub->args.xdata, SW_STRIPE_NOTE_KEY, note, sizeof(*note));
    if (rc == -ENODATA)
        return 0;
    if (rc < 0 || note->kind < SW_NOTE_BEGIN || note->kind > SW_NOTE_CUT ||
        note->stripe_bytes == 0 || note->to > SW_MAX_FILE_BYTES ||
        (is_about_map(note) && note->from >= SW_MAX_STRIPES)) {
        *note = (struct sw_stripe_note){0};
        return EPROTO;
    }
    return 0;
}

static bool
is_base_only(const call_stub_t *stub)
{
    return sw_dict_has(stub->args.xdata, SW_STRIPE_BASE_ONLY_KEY);
}

/* Whether a client would use the base file for bytes that are, or would be, in another stripe. */
static bool
__passes_base(const struct tier_request *request)
{
    const struct tier_striping *striping = &request->file->striping;
    const call_stub_t *stub = request->call.stub;
    uint64_t end = request->offset + sw_max(request->length, stub->args.size);

    switch (stub->fop) {
    case GF_FOP_WRITE:
        return end > striping->layout.stripe_bytes ||
               ((stub->args.fd->flags & O_APPEND) &&
                !(is_base_only(stub) && request->offset == striping->layout.size));
    case GF_FOP_FALLOCATE:
    case GF_FOP_ZEROFILL:
    case GF_FOP_DISCARD:
        return end > striping->layout.stripe_bytes;
    case GF_FOP_OPEN:
    case GF_FOP_TRUNCATE:
    case GF_FOP_FTRUNCATE:
        return striping->is_stored || stub->fop == GF_FOP_OPEN;
    case GF_FOP_READ:
        return end > striping->layout.stripe_bytes && sw_has_stripes(&striping->layout);
    case GF_FOP_SEEK:
        return sw_has_stripes(&striping->layout) && !is_base_only(stub);
    default:
        return false;
    }
}

static enum tier_striping_verdict
refuse(struct tier_request *request, int error)
{
    request->refusal = error;
    return TIER_STRIPING_REFUSE;
}

/* A file that has outgrown the stripe size without stripes stays plain. */
static bool
__may_become_striped(const struct tier_request *request)
{
    const struct tier_file *file = request->file;
    struct stat status;

    return request->note.kind != SW_NOTE_WROTE && !file->striping.is_stripe &&
           stat(sw_brick_handle(file->tier->self.brick, file->base.gfid).path, &status) == 0 &&
           (uint64_t)status.st_size <= request->note.stripe_bytes;
}

enum tier_striping_verdict
__tier_striping_admit(struct tier_request *request)
{
    struct tier_file *file = request->file;
    struct tier_striping *striping = &file->striping;
    const struct sw_stripe_layout *layout = &striping->layout;
    const struct sw_stripe_note *note = &request->note;

    if (request->changes && file->revision.info.changing_ns == 0)
        striping->revision_bytes = layout->size;
    if (request->reads_whole_copy)
        return sw_is_drained(file->record.state) ? TIER_STRIPING_PROCEED : refuse(request, ENODATA);
    if (!note->kind)
        return layout->stripe_bytes > 0 && tier_is_user(request->call.stub->frame) &&
                       (__passes_base(request) || (request->lease && request->changes))
                   ? refuse(request, SW_IS_STRIPED)
                   : TIER_STRIPING_PROCEED;

    if (layout->stripe_bytes == 0 ? !__may_become_striped(request)
                                  : layout->stripe_bytes != note->stripe_bytes)
        return refuse(request, SW_IS_STRIPED);
    if (note->kind == SW_NOTE_WROTE &&
        (layout->is_truncating || layout->truncations != note->truncations))
        return TIER_STRIPING_VOID;

    bool overwrites =
        !is_about_map(note) && note->kind != SW_NOTE_CUT && note->from < striping->revision_bytes;
    request->first_byte = overwrites ? 0 : TIER_APPENDS;
    return TIER_STRIPING_PROCEED;
}

bool
tier_striping_is_exclusive(const struct tier_request *request)
{
    return is_base_only(request->call.stub) || request->note.kind == SW_NOTE_RESIZE ||
           request->note.kind == SW_NOTE_CUT ||
           (request->note.kind && request->file->striping.layout.stripe_bytes == 0);
}

/* The end comes first, so that a crash leaves no stripe in the map beyond it. */
static int
__map(struct tier_file *file, const char *path, struct sw_stripe_layout *layout, uint64_t stripe,
      bool confirms)
{
    uint32_t activation = file->tier->self.activation;
    struct sw_stripe_page page = {0};
    struct sw_stripe_bits *word = &page.words[stripe % SW_MAP_PAGE_STRIPES / 64];
    uint64_t bit = UINT64_C(1) << stripe % 64;
    int rc = sw_base_file_read_page(path, activation, stripe / SW_MAP_PAGE_STRIPES, &page);

    if (rc < 0 || ((confirms ? word->are_confirmed : word->exist) & bit))
        return rc;
    layout->mapped += !(word->exist & bit);
    layout->mapped_end = sw_max(layout->mapped_end, stripe + 1);
    word->exist |= bit;
    word->are_confirmed |= confirms ? bit : 0;
    rc = __store(file, path, layout);
    return rc < 0 ? rc
                  : sw_base_file_write_page(path, activation, stripe / SW_MAP_PAGE_STRIPES, &page);
}

struct confirmation {
    struct tier_file *file;
    const char *path;
};

static int
__confirm_if_inside(uint64_t stripe, enum sw_stripe_presence presence, void *context)
{
    const struct confirmation *confirmation = context;
    struct sw_stripe_layout layout = confirmation->file->striping.layout;

    return presence == SW_STRIPE_UNCONFIRMED && stripe * layout.stripe_bytes < layout.size &&
                   stripe < SW_MAX_STRIPES
               ? __map(confirmation->file, confirmation->path, &layout, stripe, true)
               : 0;
}

int
tier_striping_confirm_all(struct tier_file *file)
{
    SW_AUTO_FD fd = tier_file_open(file);
    struct sw_fd_path path = sw_fd_path(fd, NULL);

    SW_LOCK_SCOPE(&file->base.lock);
    struct sw_stripe_layout layout = file->striping.layout;
    return fd < 0 ? fd
                  : sw_base_file_each_stripe(path.text, file->tier->self.activation, &layout,
                                             __confirm_if_inside,
                                             &(struct confirmation){file, path.text});
}

static int
__apply(struct tier_request *request, const char *path, uint64_t base_bytes)
{
    const struct sw_stripe_note *note = &request->note;
    struct sw_stripe_layout layout = request->file->striping.layout;

    if (layout.stripe_bytes == 0) {
        layout = (struct sw_stripe_layout){.stripe_bytes = note->stripe_bytes, .size = base_bytes};
        __tier_leases_end_all(request->file);
    }
    switch (note->kind) {
    case SW_NOTE_MAP:
    case SW_NOTE_CONFIRM:
        return __map(request->file, path, &layout, note->from, note->kind == SW_NOTE_CONFIRM);
    case SW_NOTE_WROTE:
        layout.size = sw_max(layout.size, note->to);
        break;
    case SW_NOTE_RESIZE:
        if (note->to < layout.size && sw_has_stripes(&layout)) {
            layout.is_truncating = true;
            layout.truncations = sw_max(layout.truncations, note->truncations) + 1;
        }
        layout.size = note->to;
        break;
    case SW_NOTE_CUT: /* it has all that a replica needs which has missed the truncation */
        if (layout.is_truncating || layout.truncations != note->truncations)
            layout.size = base_bytes;
        layout.size = sw_max(layout.size, note->to);
        layout.is_truncating = false;
        layout.truncations = note->truncations;
        break;
    default:
        break;
    }
    return __store(request->file, path, &layout);
}

/* Each base file that an ordinary call has made longer than the stored size. */
static int
follow_base(struct tier_request *request)
{
    struct tier_file *file = request->file;
    uint64_t base_bytes = request->call.stub->args_cbk.poststat.ia_size;
    struct sw_stripe_layout layout = tier_striping_layout(file);

    return layout.stripe_bytes > 0 && base_bytes > layout.size && !request->lease &&
                   tier_is_user(request->call.stub->frame)
               ? tier_striping_grow(file, base_bytes)
               : 0;
}

int
tier_striping_grow(struct tier_file *file, uint64_t size)
{
    SW_AUTO_FD fd = tier_file_open(file);
    SW_LOCK_SCOPE(&file->base.lock);
    struct sw_stripe_layout layout = file->striping.layout;

    layout.size = sw_max(layout.size, size);
    return fd < 0 ? fd : __store(file, sw_fd_path(fd, NULL).text, &layout);
}

int
tier_striping_finish(struct tier_request *request, dict_t **reply)
{
    struct tier_file *file = request->file;
    default_args_cbk_t *results = &request->call.stub->args_cbk;
    struct stat status;

    if (!request->note.kind)
        return request->changes ? follow_base(request) : 0;

    SW_AUTO_FD fd = tier_file_open(file);
    int rc = fd < 0 ? fd : sw_check(fstat(fd, &status));
    pthread_mutex_lock(&file->base.lock);
    struct sw_stripe_layout before = file->striping.layout;
    uint64_t size_before = sw_max(file->striping.layout.size, results->prestat.ia_size);
    if (rc == 0 && request->route != ROUTE_NO_OP)
        rc = __apply(request, sw_fd_path(fd, NULL).text, (uint64_t)status.st_size);
    struct sw_stripe_layout layout = file->striping.layout;
    pthread_mutex_unlock(&file->base.lock);

    /* If the stripes were cut first, a power failure could leave the old size over zeros. */
    if (rc == 0 &&
        (request->note.is_sync || (request->note.kind == SW_NOTE_RESIZE && layout.is_truncating)))
        rc = sw_check(fsync(fd));
    else if (rc == 0 && (before.stripe_bytes != layout.stripe_bytes ||
                         sw_stripe_files_bound(&before) != sw_stripe_files_bound(&layout)))
        rc = sw_brick_sync_metadata(file->tier->self.brick);
    if (rc < 0)
        return rc;
    *reply = results->xdata ? dict_copy_with_ref(results->xdata, NULL) : dict_new();
    rc = SW_PUT_MESSAGE(*reply, SW_STRIPE_LAYOUT_KEY, layout);
    return rc < 0 ? rc : dict_set_uint64(*reply, SW_STRIPE_SIZE_BEFORE_KEY, size_before);
}
