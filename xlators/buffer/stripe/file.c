#include "xlators/buffer/stripe/file.h"

#include "xlators/buffer/stripe/leases.h"

#include <endian.h>

enum {
    FD_USER = 1,
    FD_WRITER
};

struct file *
file_find(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    return inode && inode_ctx_get0(inode, this, &value) == 0 ? (void *)(uintptr_t)value : NULL;
}

static struct file *
create_file(xlator_t *this)
{
    struct file *file = sw_allocate(this, sw_mt_file, sizeof(*file));

    if (file) {
        pthread_mutex_init(&file->lock, NULL);
        pthread_mutex_init(&file->begin_lock, NULL);
        pthread_mutex_init(&file->sync_lock, NULL);
        pthread_cond_init(&file->noted, NULL);
        INIT_LIST_HEAD(&file->waiting);
        INIT_LIST_HEAD(&file->leases);
    }
    return file;
}

struct file *
file_of(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    LOCK(&inode->lock);
    if (__inode_ctx_get0(inode, this, &value) != 0) {
        value = (uintptr_t)create_file(this);
        if (value && __inode_ctx_set0(inode, this, &value) != 0) {
            GF_FREE((void *)(uintptr_t)value);
            value = 0;
        }
    }
    UNLOCK(&inode->lock);
    return (void *)(uintptr_t)value;
}

int
file_forget(xlator_t *this, inode_t *inode)
{
    uint64_t value = 0;

    (void)inode_ctx_del(inode, this, &value);
    struct file *file = (void *)(uintptr_t)value;
    if (file) {
        leases_forget(file, NULL);
        free(file->unsynced.bits);
        free(file->unconfirmed.bits);
        GF_FREE(file->slots);
        GF_FREE(file->page);
        GF_FREE(file);
    }
    return 0;
}

int
file_use(xlator_t *this, struct file *file, fd_t *fd)
{
    SW_LOCK_SCOPE(&file->lock);
    if (!file->slots) {
        GF_FREE(file->page);
        file->page = sw_allocate(this, sw_mt_file, sizeof(*file->page));
        file->slots =
            file->page ? sw_allocate(this, sw_mt_file, FILE_SLOTS * sizeof(*file->slots)) : NULL;
        for (size_t i = 0; file->slots && i < FILE_SLOTS; i++)
            pthread_mutex_init(&file->slots[i].lock, NULL);
    }
    if (!file->slots)
        return -ENOMEM;
    file->users++;
    if (fd && !SW_FD_CONTEXT(fd_ctx_get, fd, this) && fd_ctx_set(fd, this, FD_USER) == 0)
        file->users++;
    return 0;
}

void
file_put(struct file *file)
{
    struct slot *slots = NULL;

    pthread_mutex_lock(&file->lock);
    if (--file->users == 0) {
        slots = file->slots;
        file->slots = NULL;
        GF_FREE(file->page);
        file->page = NULL;
    }
    pthread_mutex_unlock(&file->lock);
    for (size_t i = 0; slots && i < FILE_SLOTS; i++)
        sw_inode_put(&slots[i].inode);
    GF_FREE(slots);
}

int
file_release(xlator_t *this, fd_t *fd)
{
    struct file *file = SW_FD_CONTEXT(fd_ctx_del, fd, this) ? file_find(this, fd->inode) : NULL;

    if (file) {
        leases_forget(file, fd);
        file_put(file);
    }
    return 0;
}

void
file_note_writer(xlator_t *this, fd_t *fd)
{
    if (fd && SW_FD_CONTEXT(fd_ctx_get, fd, this) == FD_USER)
        (void)fd_ctx_set(fd, this, FD_WRITER);
}

bool
file_is_writer(xlator_t *this, fd_t *fd)
{
    return SW_FD_CONTEXT(fd_ctx_get, fd, this) == FD_WRITER;
}

int
file_add_stripe(struct file *file, struct stripe_set *set, uint64_t stripe)
{
    SW_LOCK_SCOPE(&file->lock);
    if (stripe / 64 >= set->words) {
        size_t words = 2 * (stripe / 64 + 1);
        uint64_t *grown = reallocarray(set->bits, words, sizeof(*grown));

        if (!grown)
            return -ENOMEM;
        memset(grown + set->words, 0, (words - set->words) * sizeof(*grown));
        *set = (struct stripe_set){grown, words};
    }
    set->bits[stripe / 64] |= UINT64_C(1) << stripe % 64;
    return 0;
}

bool
file_take_stripe(struct file *file, struct stripe_set *set, uint64_t stripe)
{
    uint64_t bit = UINT64_C(1) << stripe % 64;

    SW_LOCK_SCOPE(&file->lock);
    if (stripe / 64 >= set->words || !(set->bits[stripe / 64] & bit))
        return false;
    set->bits[stripe / 64] &= ~bit;
    return true;
}

void
__file_find_stripes(const struct stripe_set *set, uint64_t *from, uint64_t *to)
{
    *from = *to = 0;
    for (size_t i = 0; i < set->words; i++) {
        if (set->bits[i] == 0)
            continue;
        *from = *to > 0 ? *from : 64 * i + (uint64_t)__builtin_ctzll(set->bits[i]);
        *to = 64 * i + 64 - (uint64_t)__builtin_clzll(set->bits[i]);
    }
}

/* One pattern costs the brick less than two names. */
dict_t *
file_request_layout(dict_t *xdata)
{
    dict_t *request = xdata ? dict_ref(xdata) : dict_new();

    if (request && dict_set_uint32(request, "trusted.glusterfs.shard.*", 0) != 0)
        sw_dict_put(&request);
    return request;
}

static uint64_t
number_in(dict_t *xattrs, const char *name, size_t index)
{
    const data_t *value = xattrs ? dict_get(xattrs, (char *)name) : NULL;
    uint64_t number = 0;

    if (value && (size_t)value->len >= (index + 1) * sizeof(number))
        memcpy(&number, value->data + index * sizeof(number), sizeof(number));
    return be64toh(number);
}

static void
keep(struct file *file, uint64_t stripe_bytes, uint64_t size, uint64_t blocks, struct iatt *status)
{
    if (status && size > status->ia_size) {
        status->ia_size = size;
        status->ia_blocks = sw_max(blocks, status->ia_blocks);
    }
    if (!file)
        return;
    SW_LOCK_SCOPE(&file->lock);
    if (stripe_bytes > 0) /* a file stays striped, so a reply that says otherwise is an old one */
        file->stripe_bytes = stripe_bytes;
    file->size = status ? status->ia_size : size;
    if (status)
        file->status = *status;
}

void
file_learn(xlator_t *this, inode_t *inode, struct iatt *status, dict_t *xattrs)
{
    const struct striper *striper = this->private;
    uint64_t stripe_bytes = number_in(xattrs, SW_SHARD_BLOCK_XATTR, 0);

    if (!IA_ISREG(status->ia_type))
        return;
    if (stripe_bytes < status->ia_size)
        stripe_bytes = 0;

    bool matters = stripe_bytes > 0 || status->ia_size > striper->stripe_bytes;
    keep(inode && matters ? file_of(this, inode) : file_find(this, inode), stripe_bytes,
         stripe_bytes ? number_in(xattrs, SW_SHARD_SIZE_XATTR, 0) : 0,
         number_in(xattrs, SW_SHARD_SIZE_XATTR, 2), status);
}

void
file_learn_layout(struct file *file, const struct sw_stripe_layout *layout, struct iatt *status)
{
    keep(file, layout->stripe_bytes, layout->size, sw_stripe_blocks(layout), status);
}

bool
file_may_have_stripes(xlator_t *this, inode_t *inode, const struct iatt *status)
{
    const struct striper *striper = this->private;

    if (!status || !IA_ISREG(status->ia_type))
        return false;

    const struct file *file = file_find(this, inode);
    return file && file->stripe_bytes > 0
               ? status->ia_size == file->stripe_bytes || file->size > file->stripe_bytes
               : status->ia_size == striper->stripe_bytes;
}

/* Gluster's client caches no attributes that lack a ctime. */
void
file_correct(xlator_t *this, inode_t *inode, struct iatt *status)
{
    struct file *file = file_find(this, inode);

    if (file && file->stripe_bytes == 0 && status && status->ia_ctime)
        file->size = status->ia_size;
    if (!file_may_have_stripes(this, inode, status))
        return;
    status->ia_ctime = 0;
    if (file && status->ia_size == file->stripe_bytes)
        status->ia_size = sw_max(status->ia_size, file->size);
}
