#include "daemons/buffer/importer/volume.h"

#include "lib/common/io.h"
#include "lib/program/gluster_client.h"

#include <glib.h>

#define LISTING_BYTES (128 * SW_KIB)

int
volume_open(struct glfs *client, const char *name, struct volume *volume)
{
    g_autofree char *dht = g_strconcat(name, "-dht", NULL);

    *volume = (struct volume){client, glfs_active_subvol(client)};
    volume->dht = volume->top ? xlator_search_by_name(volume->top, dht) : NULL;
    if (!volume->dht)
        return -ENOTCONN;
    volume_enter(volume);
    return 0;
}

void
volume_close(struct volume *volume)
{
    if (volume->top)
        glfs_subvol_done(volume->client, volume->top);
}

void
volume_enter(const struct volume *volume)
{
    THIS = volume->top;
    (void)syncopctx_setfspid(&(pid_t){SW_IMPORTER_PID});
}

void
entry_clear(struct entry *entry)
{
    loc_wipe(&entry->loc);
}

struct sw_dentry
entry_dentry(const struct entry *entry)
{
    struct sw_dentry dentry = {0};

    (void)sw_dentry_set(&dentry, sw_gfid_from(entry->loc.pargfid), entry->loc.name ?: "");
    return dentry;
}

static struct sw_volume_object
object_of(struct iatt *status, dict_t *xdata)
{
    struct sw_volume_object object = {sw_gfid_from(status->ia_gfid)};
    uint32_t is_imported = false;

    iatt_to_stat(status, &object.status);
    object.is_settled = xdata &&
                        dict_get_uint64(xdata, SW_IMPORT_ACLS_KEY, &object.digest.acls) == 0 &&
                        dict_get_uint64(xdata, SW_IMPORT_OTHERS_KEY, &object.digest.others) == 0 &&
                        dict_get_uint32(xdata, SW_IMPORT_IS_IMPORTED_KEY, &is_imported) == 0;
    object.is_imported = is_imported;
    return object;
}

static int
locate(const struct entry *parent, const char *name, loc_t *loc)
{
    loc->parent = inode_ref(parent->loc.inode);
    loc->inode = inode_new(loc->parent->table);
    gf_uuid_copy(loc->pargfid, parent->object.gfid.bytes);
    if (!loc->inode || gf_asprintf((char **)&loc->path, "<gfid:%s>/%s",
                                   sw_gfid_text(parent->object.gfid).text, name) < 0)
        return -ENOMEM;
    loc->name = strrchr(loc->path, '/') + 1;
    return 0;
}

static int
look_up(const struct volume *volume, struct entry *entry)
{
    SW_AUTO_DICT *request = dict_new();
    SW_AUTO_DICT *reply = NULL;
    struct iatt status;
    int rc =
        request ? syncop_lookup(volume->dht, &entry->loc, &status, NULL, request, &reply) : -ENOMEM;
    if (rc < 0)
        return rc == -ESTALE ? -ENOENT : rc;

    entry->object = object_of(&status, reply);
    entry->loc.inode->ia_type = status.ia_type;
    gf_uuid_copy(entry->loc.inode->gfid, status.ia_gfid);
    gf_uuid_copy(entry->loc.gfid, status.ia_gfid);
    return 0;
}

int
volume_find(const struct volume *volume, struct sw_gfid gfid, struct entry *entry)
{
    inode_table_t *table = volume->top->itable;
    bool is_root = sw_gfid_equal(gfid, sw_root_gfid);

    entry->loc.inode = is_root ? inode_ref(table->root) : inode_new(table);
    gf_uuid_copy(entry->loc.gfid, gfid.bytes);
    if (!entry->loc.inode || gf_asprintf((char **)&entry->loc.path, is_root ? "/" : "<gfid:%s>",
                                         sw_gfid_text(gfid).text) < 0)
        return -ENOMEM;
    return look_up(volume, entry);
}

int
volume_look_up(const struct volume *volume, const struct entry *parent, const char *name,
               struct entry *entry)
{
    int rc = locate(parent, name, &entry->loc);

    return rc < 0 ? rc : look_up(volume, entry);
}

int
volume_create(const struct volume *volume, const struct entry *parent, const char *name,
              struct sw_gfid gfid, const struct sw_attributes *attributes, const char *target)
{
    struct stat found = attributes->status;
    struct iatt status = {0};
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *request = dict_new();
    int rc = request ? locate(parent, name, &loc) : -ENOMEM;

    iatt_from_stat(&status, &found);
    rc = rc < 0 ? rc : dict_set_gfuuid(request, "gfid-req", gfid.bytes, true);
    rc = rc < 0 ? rc : dict_set_iatt(request, SW_IMPORT_STATUS_KEY, &status, true);
    if (rc == 0 && attributes->length > 0)
        rc = sw_dict_set(request, SW_IMPORT_XATTRS_KEY, attributes->xattrs, attributes->length);
    if (rc == 0 && target)
        rc = dict_set_dynstr_with_alloc(request, SW_IMPORT_TARGET_KEY, target);
    if (rc < 0)
        return rc;
    return S_ISDIR(found.st_mode) ? syncop_mkdir(volume->dht, &loc, S_IRWXU, NULL, request, NULL)
                                  : syncop_mknod(volume->dht, &loc, S_IFREG | S_IRUSR | S_IWUSR, 0,
                                                 NULL, request, NULL);
}

int
volume_link(const struct volume *volume, struct entry *file, const struct entry *parent,
            const char *name)
{
    SW_AUTO_LOC loc = {0};
    int rc = locate(parent, name, &loc);
    if (rc < 0)
        return rc;

    inode_unref(loc.inode);
    loc.inode = inode_ref(file->loc.inode);
    return syncop_link(volume->dht, &file->loc, &loc, NULL, NULL, NULL);
}

bool
volume_has_unsettled_replica(const struct volume *volume, struct entry *entry)
{
    SW_AUTO_DICT *answer = NULL;

    return volume_is_replicated(volume) &&
           syncop_getxattr(volume->dht, &entry->loc, &answer, SW_UNSETTLED_XATTR, NULL, NULL) >=
               0 &&
           answer && dict_get_sizen(answer, SW_UNSETTLED_XATTR);
}

int
volume_drop(const struct volume *volume, struct entry *entry, enum sw_drop_reason reason)
{
    if (volume_has_unsettled_replica(volume, entry))
        return -EBUSY;

    SW_AUTO_DICT *request = dict_new();
    int rc = request ? dict_set_gfuuid(request, SW_IMPORT_GFID_KEY, entry->object.gfid.bytes, true)
                     : -ENOMEM;

    rc = rc < 0 ? rc : dict_set_uint32(request, SW_IMPORT_REASON_KEY, reason);
    if (rc < 0)
        return rc;
    rc = S_ISDIR(entry->object.status.st_mode)
             ? syncop_rmdir(volume->dht, &entry->loc, 0, request, NULL)
             : syncop_unlink(volume->dht, &entry->loc, request, NULL);
    return rc == -ENOENT || rc == -ESTALE ? 0 : rc;
}

int
volume_list(const struct volume *volume, struct entry *directory, volume_visitor *visit,
            void *context)
{
    fd_t *fd = fd_create(directory->loc.inode, getpid());
    SW_AUTO_DICT *request = dict_new();
    int rc = fd && request ? syncop_opendir(volume->dht, &directory->loc, fd, NULL, NULL) : -ENOMEM;

    for (off_t offset = 0; rc >= 0;) {
        gf_dirent_t entries;
        gf_dirent_t *entry;

        INIT_LIST_HEAD(&entries.list);
        if ((rc = syncop_readdirp(volume->dht, fd, LISTING_BYTES, offset, &entries, request,
                                  NULL)) <= 0)
            break;
        list_for_each_entry (entry, &entries.list, list) {
            struct sw_volume_object object = object_of(&entry->d_stat, entry->dict);
            if (!sw_is_dot_entry(entry))
                visit(entry->d_name, &object, context);
            offset = (off_t)entry->d_off;
        }
        gf_dirent_free(&entries);
    }
    if (fd)
        fd_unref(fd);
    return rc;
}

bool
volume_is_replicated(const struct volume *volume)
{
    return strcmp(FIRST_CHILD(volume->dht)->type, "cluster/replicate") == 0;
}
