#include "lib/recovery/gluster/sync_calls.h"

#include "lib/recovery/protocol.h"

#include <endian.h>

#define AUTO_FD __attribute__((cleanup(put_fd))) fd_t

static void
put_fd(fd_t **fd)
{
    if (*fd)
        fd_unref(*fd);
}

void
sw_lookup_result_clear(struct sw_lookup_result *found)
{
    sw_inode_put(&found->inode);
    sw_dict_put(&found->xattrs);
}

int
sw_request_xattrs(dict_t *request)
{
    static const char *const keys[] = {SW_SOURCE_XATTR, SW_MODIFIED_XATTR, SW_EPOCH_XATTR,
                                       SW_INPUTS_XATTR, SW_UNFINISHED_XATTR};
    int rc = request ? 0 : -ENOMEM;

    for (size_t i = 0; rc == 0 && i < SW_COUNT(keys); i++)
        rc = dict_set_uint32(request, (char *)keys[i], 0);
    return rc;
}

bool
sw_is_input(dict_t *xattrs)
{
    return sw_dict_has(xattrs, SW_SOURCE_XATTR) && !sw_dict_has(xattrs, SW_MODIFIED_XATTR);
}

static void
copy_text(dict_t *dict, const char *key, char *text, size_t size)
{
    const data_t *value = dict ? dict_get(dict, (char *)key) : NULL;

    (void)snprintf(text, size, "%.*s", value ? (int)value->len : 0, value ? value->data : "");
}

uint64_t
sw_epoch_of(dict_t *xattrs)
{
    char text[32];

    copy_text(xattrs, SW_EPOCH_XATTR, text, sizeof(text));
    return strncmp(text, "1 ", 2) == 0 ? strtoull(text + 2, NULL, 10) : 0;
}

static uint64_t
shard_number(const struct sw_lookup_result *found, const char *key, uint64_t otherwise)
{
    const data_t *value = found->xattrs ? dict_get(found->xattrs, (char *)key) : NULL;
    uint64_t number;

    if (!value || value->len < sizeof(number))
        return otherwise;
    memcpy(&number, value->data, sizeof(number));
    return be64toh(number);
}

uint64_t
sw_file_size(const struct sw_lookup_result *found)
{
    return shard_number(found, GF_XATTR_SHARD_FILE_SIZE, found->stat.ia_size);
}

uint64_t
sw_stripe_bytes(const struct sw_lookup_result *found)
{
    return sw_max(shard_number(found, SW_SHARD_BLOCK_XATTR, INT64_MAX), SW_PAGE_BYTES);
}

bool
sw_is_missing_error(int rc)
{
    return rc == -ENOENT || rc == -ESTALE || rc == -ENOTCONN || rc == -EBADF || rc == -EBADFD;
}

inode_t *
sw_bare_inode(const struct sw_volume *volume, struct sw_gfid gfid)
{
    inode_t *inode = inode_new(volume->table);

    if (inode)
        gf_uuid_copy(inode->gfid, gfid.bytes);
    return inode;
}

void
sw_loc_of(inode_t *inode, loc_t *loc)
{
    *loc = (loc_t){.inode = inode_ref(inode)};
    gf_uuid_copy(loc->gfid, inode->gfid);
    (void)loc_path(loc, NULL);
}

int
sw_loc_in(const struct sw_volume *volume, inode_t *parent, const char *name, loc_t *loc)
{
    inode_t *known = inode_grep(volume->table, parent, name);

    *loc = (loc_t){.parent = inode_ref(parent), .inode = known ? known : inode_new(volume->table)};
    gf_uuid_copy(loc->pargfid, parent->gfid);
    if (!loc->inode || inode_path(parent, name, (char **)&loc->path) < 0)
        return -ENOMEM;
    gf_uuid_copy(loc->gfid, loc->inode->gfid);
    loc->name = strrchr(loc->path, '/') + 1;
    return 0;
}

static int
request_xattrs_and_sizes(dict_t *request)
{
    int rc = sw_request_xattrs(request);

    rc = rc < 0 ? rc : dict_set_uint64(request, SW_SHARD_BLOCK_XATTR, 0);
    return rc < 0 ? rc : dict_set_uint64(request, GF_XATTR_SHARD_FILE_SIZE, 0);
}

static int
look_up(const struct sw_volume *volume, loc_t *loc, struct sw_lookup_result *found)
{
    SW_AUTO_DICT *request = dict_new();
    int rc = loc->inode ? request_xattrs_and_sizes(request) : -ENOMEM;

    sw_lookup_result_clear(found);
    rc = rc < 0 ? rc : syncop_lookup(volume->dht, loc, &found->stat, NULL, request, &found->xattrs);
    if (rc < 0)
        return rc;
    /* Distribute's link files, left by a rename or rebalance, outlive the brick they point to. */
    if (IS_DHT_LINKFILE_MODE(&found->stat) && found->stat.ia_size == 0)
        return -ENOENT;
    found->inode = inode_link(loc->inode, loc->parent, loc->name, &found->stat);
    return found->inode ? 0 : -ENOMEM;
}

int
sw_sync_lookup(const struct sw_volume *volume, struct sw_gfid gfid, struct sw_lookup_result *found)
{
    for (;;) {
        inode_t *known = inode_find(volume->table, gfid.bytes);
        SW_AUTO_LOC loc = {.inode = known ? known : inode_new(volume->table)};

        gf_uuid_copy(loc.gfid, gfid.bytes);
        (void)loc_path(&loc, NULL);
        int rc = look_up(volume, &loc, found);
        /*
         * Distribute keeps the layout in the inode that was looked up. If the table had another for
         * that gfid, that one must be looked up too.
         */
        if (rc < 0 || found->inode == loc.inode)
            return rc;
    }
}

int
sw_sync_lookup_even_unlinked(const struct sw_volume *volume, struct sw_gfid gfid,
                             struct sw_lookup_result *found)
{
    int rc = sw_sync_lookup(volume, gfid, found);
    SW_AUTO_INODE *inode = sw_is_missing_error(rc) ? inode_find(volume->table, gfid.bytes) : NULL;
    AUTO_FD *fd = inode ? fd_lookup(inode, 0) : NULL;
    SW_AUTO_DICT *request = fd ? dict_new() : NULL;

    if (request_xattrs_and_sizes(request) < 0)
        return rc;
    sw_lookup_result_clear(found);
    found->stat = (struct iatt){0};
    /* Distribute fails without an errno when it cannot reopen the file, so check the type too. */
    if (syncop_fstat(volume->dht, fd, &found->stat, request, &found->xattrs) < 0 ||
        !IA_ISREG(found->stat.ia_type) || found->stat.ia_nlink > 0)
        return rc;
    if (found->xattrs)
        dict_del(found->xattrs, SW_SOURCE_XATTR);
    found->inode = inode_ref(inode);
    return 0;
}

int
sw_sync_lookup_name(const struct sw_volume *volume, inode_t *parent, const char *name,
                    struct sw_lookup_result *found)
{
    SW_AUTO_LOC loc = {0};
    int rc = sw_loc_in(volume, parent, name, &loc);

    rc = rc < 0 ? rc : look_up(volume, &loc, found);
    if (sw_is_missing_error(rc) && !gf_uuid_is_null(loc.gfid)) {
        inode_unlink(loc.inode, loc.parent, name);
        inode_unref(loc.inode);
        loc.inode = inode_new(volume->table);
        gf_uuid_clear(loc.gfid);
        rc = look_up(volume, &loc, found);
    }
    return rc < 0 || found->inode == loc.inode
               ? rc
               : sw_sync_lookup(volume, sw_gfid_from(found->stat.ia_gfid), found);
}

int
sw_sync_lookup_dentry(const struct sw_volume *volume, const struct sw_dentry *dentry,
                      struct sw_lookup_result *found)
{
    SW_AUTO_LOOKUP parent = {0};
    int rc = sw_sync_lookup(volume, dentry->parent, &parent);

    return rc < 0 ? rc : sw_sync_lookup_name(volume, parent.inode, dentry->name, found);
}

int
sw_sync_create(const struct sw_volume *volume, inode_t *parent, const char *name, mode_t mode,
               struct sw_gfid gfid, dict_t *xattrs)
{
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *request = xattrs ? dict_copy_with_ref(xattrs, NULL) : dict_new();
    int rc = request ? sw_loc_in(volume, parent, name, &loc) : -ENOMEM;

    rc = rc < 0 ? rc : dict_set_gfuuid(request, "gfid-req", gfid.bytes, true);
    if (rc < 0)
        return rc;
    if (S_ISDIR(mode))
        return syncop_mkdir(volume->dht, &loc, mode, NULL, request, NULL);

    /* Not mknod: the tier translator would take that file for one of distribute's link files. */
    AUTO_FD *fd = fd_create(loc.inode, 0);
    return fd ? syncop_create(volume->dht, &loc, O_WRONLY | O_EXCL, mode, fd, NULL, request, NULL)
              : -ENOMEM;
}

int
sw_sync_unlink(const struct sw_volume *volume, const struct sw_dentry *dentry, struct sw_gfid gfid)
{
    SW_AUTO_LOOKUP parent = {0};
    SW_AUTO_LOOKUP found = {0};
    SW_AUTO_LOC loc = {0};
    int rc = sw_sync_lookup(volume, dentry->parent, &parent);

    rc = rc < 0 ? rc : sw_sync_lookup_name(volume, parent.inode, dentry->name, &found);
    if (rc == 0 && !sw_gfid_equal(sw_gfid_from(found.stat.ia_gfid), gfid))
        return -ESTALE;
    rc = rc < 0 ? rc : sw_loc_in(volume, parent.inode, dentry->name, &loc);
    return rc < 0 ? rc : syncop_unlink(volume->dht, &loc, NULL, NULL);
}

int
sw_sync_get_text(xlator_t *on, inode_t *inode, const char *key, char *text, size_t size)
{
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *reply = NULL;

    sw_loc_of(inode, &loc);
    int rc = syncop_getxattr(on, &loc, &reply, key, NULL, NULL);
    copy_text(reply, key, text, size);
    return rc < 0 ? rc : 0;
}

int
sw_sync_set_text(xlator_t *on, inode_t *inode, const char *key, const char *text)
{
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *values = dict_new();
    int rc = sw_dict_set(values, key, text, strlen(text));

    sw_loc_of(inode, &loc);
    return rc < 0 ? rc : syncop_setxattr(on, &loc, values, 0, NULL, NULL);
}

int
sw_sync_mark_directory(const struct sw_volume *volume, inode_t *inode, const char *key)
{
    int rc = -ENOTCONN;

    for (const xlator_list_t *brick = volume->dht->children; brick; brick = brick->next) {
        int error = sw_sync_set_text(brick->xlator, inode, key, "1");
        rc = rc == 0 ? 0 : error;
    }
    return rc;
}

int
sw_sync_read(const struct sw_volume *volume, inode_t *inode, void *bytes, size_t length,
             uint64_t offset)
{
    return sw_sync_read_with(volume, inode, bytes, length, offset, NULL);
}

int
sw_sync_read_with(const struct sw_volume *volume, inode_t *inode, void *bytes, size_t length,
                  uint64_t offset, dict_t *xdata)
{
    AUTO_FD *fd = fd_anonymous(inode);
    struct iovec *vector = NULL;
    struct iobref *buffers = NULL;
    int count = 0;
    int rc = fd ? syncop_readv(volume->dht, fd, length, (off_t)offset, 0, &vector, &count, &buffers,
                               NULL, xdata, NULL)
                : -ENOMEM;

    if (rc > 0 && (size_t)iov_length(vector, count) <= length)
        iov_unload(bytes, vector, count);
    else if (rc > 0)
        rc = -EIO;
    GF_FREE(vector);
    if (buffers)
        iobref_unref(buffers);
    return rc;
}

int
sw_sync_write(const struct sw_volume *volume, inode_t *inode, const void *bytes, size_t length,
              uint64_t offset)
{
    AUTO_FD *fd = fd_anonymous(inode);
    struct iobuf *buffer = NULL;
    struct iobref *buffers = NULL;
    struct iovec vector;

    if (!fd || iobuf_copy(volume->dht->ctx->iobuf_pool, &(struct iovec){(void *)bytes, length}, 1,
                          &buffers, &buffer, &vector) < 0)
        return -ENOMEM;
    int rc = syncop_writev(volume->dht, fd, &vector, 1, (off_t)offset, buffers, O_DSYNC, NULL, NULL,
                           NULL, NULL);
    iobuf_unref(buffer);
    iobref_unref(buffers);
    return rc < 0 ? rc : (size_t)rc == length ? 0 : -ENOSPC;
}
