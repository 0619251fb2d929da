/* On Gluster, an input's layout is its base file's attributes and its other stripe files' gfids. */
#include "daemons/recovery/gluster/gluster.h"

#define MAX_XATTR_BYTES (256 * SW_KIB)

static uint64_t
stripe_bytes(const struct input *input)
{
    return sw_max(sw_json_count(input->layout, "piece_bytes"), 1);
}

struct extent
layout_extent(const struct input *input, uint64_t stripe)
{
    uint64_t offset =
        stripe > input->size / stripe_bytes(input) ? input->size : stripe * stripe_bytes(input);

    return (struct extent){offset, sw_min(stripe_bytes(input), input->size - offset)};
}

struct sw_gfid
layout_stripe_gfid(const struct input *input, uint64_t stripe)
{
    size_t size = 0;
    const struct sw_gfid *gfids =
        input->stripe_gfids ? g_bytes_get_data(input->stripe_gfids, &size) : NULL;

    return stripe == 0                       ? input->file
           : stripe <= size / sizeof(*gfids) ? gfids[stripe - 1]
                                             : (struct sw_gfid){0};
}

/* Keeps the names that are still the file's, and marks their directories for the clients. */
static void
check_dentries(const struct sw_volume *volume, struct input *input, const struct sw_dentry *hint)
{
    if (hint && input_find_dentry(input, hint) < 0)
        g_array_append_vals(input->dentries, hint, 1);
    for (guint i = input->dentries->len; i-- > 0;) {
        const struct sw_dentry *dentry = &g_array_index(input->dentries, struct sw_dentry, i);
        SW_AUTO_LOOKUP parent = {0};
        SW_AUTO_LOOKUP found = {0};
        int rc = sw_sync_lookup(volume, dentry->parent, &parent);

        rc = rc < 0 ? rc : sw_sync_lookup_name(volume, parent.inode, dentry->name, &found);
        if (rc == 0 && sw_gfid_equal(sw_gfid_from(found.stat.ia_gfid), input->file))
            (void)sw_sync_mark_directory(volume, parent.inode, SW_INPUTS_XATTR);
        else if (rc == 0 || rc == -ENOENT || rc == -ESTALE)
            g_array_remove_index(input->dentries, i);
    }
}

int
layout_inspect(struct input *input, const struct sw_dentry *hint)
{
    USE_VOLUME();
    SW_AUTO_LOOKUP found = {0};
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *all = NULL;
    int rc = sw_sync_lookup(volume, input->file, &found);

    if (rc < 0 || sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR))
        return rc < 0 ? rc : -ENOENT;
    if (!IA_ISREG(found.stat.ia_type) || !sw_is_input(found.xattrs) ||
        sw_file_size(&found) > SW_INPUT_MAX_BYTES)
        return -ENODATA;
    sw_loc_of(found.inode, &loc);
    rc = syncop_getxattr(volume->dht, &loc, &all, NULL, NULL, NULL);
    if (rc < 0)
        return rc;

    const data_t *record = dict_get(found.xattrs, SW_SOURCE_XATTR);
    json_t *xattrs = json_object();
    sw_json_add_xattrs(xattrs, all);
    if (json_dumpb(xattrs, NULL, 0, JSON_COMPACT) > MAX_XATTR_BYTES)
        json_object_clear(xattrs);
    sw_json_add_xattrs(xattrs, found.xattrs);
    input->record = g_strndup(record->data, record->len);
    input->owner = found.stat.ia_uid;
    input->size = sw_file_size(&found);
    input->version =
        g_strdup_printf("%" PRId64 ".%u", found.stat.ia_mtime, found.stat.ia_mtime_nsec);
    input->layout = json_pack("{so so sI}", "stat", sw_json_stat(&found.stat), "xattrs", xattrs,
                              "piece_bytes", (json_int_t)sw_stripe_bytes(&found));
    check_dentries(volume, input, hint);
    /* If the file's brick died during check_dentries, its names only seemed to be gone. */
    return sw_sync_lookup(volume, input->file, &found) < 0 ? -ENOTCONN : 0;
}

/* Whether a missing stripe file is a hole, by the rule of xlators/recovery/hole_check.c. */
static bool
may_have_holes(const struct sw_volume *volume, struct sw_gfid file)
{
    SW_AUTO_LOOKUP found = {0};
    struct sw_health health;

    return sw_labels_read(volume, &health) == 0 && health.down == 0 &&
           sw_sync_lookup(volume, file, &found) == 0 &&
           sw_epoch_of(found.xattrs) == health.label.epoch;
}

int
layout_list_stripes(struct input *input)
{
    USE_VOLUME();
    g_autoptr(GByteArray) gfids = g_byte_array_new();
    SW_AUTO_LOOKUP directory = {0};
    SW_AUTO_LOOKUP found = {0};
    bool has_holes = false;

    for (uint64_t stripe = 1; layout_extent(input, stripe).length > 0; stripe++) {
        struct sw_dentry dentry;
        int rc = directory.inode ? 0 : sw_sync_lookup(volume, sw_shard_directory, &directory);

        sw_stripe_file_dentry(input->file, stripe, &dentry);
        rc = rc < 0 ? rc : sw_sync_lookup_name(volume, directory.inode, dentry.name, &found);
        if (rc < 0 && rc != -ENOENT && rc != -ESTALE)
            return rc;
        has_holes = has_holes || rc < 0;
        g_byte_array_append(gfids, rc < 0 ? (struct sw_gfid){0}.bytes : found.stat.ia_gfid,
                            sizeof(struct sw_gfid));
    }
    if (has_holes && !may_have_holes(volume, input->file))
        return -EIO;
    g_bytes_unref(input->stripe_gfids);
    input->stripe_gfids = g_byte_array_free_to_bytes(g_steal_pointer(&gfids));
    return 0;
}

int
layout_read(const struct input *input, uint64_t segment, void *bytes)
{
    USE_VOLUME();
    uint64_t start = segment * SW_SEGMENT_BYTES;
    uint64_t end = start + sw_segment_length(input->size, segment);
    int rc = 0;

    memset(bytes, 0, end - start);
    for (uint64_t offset = start; rc >= 0 && offset < end;) {
        struct extent extent = layout_extent(input, offset / stripe_bytes(input));
        struct sw_gfid gfid = layout_stripe_gfid(input, offset / stripe_bytes(input));
        size_t length = sw_min(end, extent.offset + extent.length) - offset;
        SW_AUTO_LOOKUP found = {0};

        rc = gf_uuid_is_null(gfid.bytes) ? 0 : sw_sync_lookup(volume, gfid, &found);
        if (found.inode)
            rc = sw_sync_read(volume, found.inode, (char *)bytes + (offset - start), length,
                              offset - extent.offset);
        offset += length;
    }
    return MIN(rc, 0);
}

int
layout_is_lost(const struct input *input, struct extent extent)
{
    USE_VOLUME();
    uint64_t last = sw_sub_sat(extent.offset + extent.length, 1) / stripe_bytes(input);

    for (uint64_t stripe = extent.offset / stripe_bytes(input); stripe <= last; stripe++) {
        struct sw_gfid gfid = layout_stripe_gfid(input, stripe);
        SW_AUTO_LOOKUP found = {0};
        struct sw_dentry dentry;

        sw_stripe_file_dentry(input->file, stripe, &dentry);
        if (stripe > 0 && !input->stripe_gfids
                ? sw_sync_lookup_dentry(volume, &dentry, &found) < 0
                : !gf_uuid_is_null(gfid.bytes) && (sw_sync_lookup(volume, gfid, &found) < 0 ||
                                                   sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR)))
            return 1;
    }
    return 0;
}

json_t *
layout_describe(const struct input *input, uint64_t stripe)
{
    struct extent extent = layout_extent(input, stripe);
    struct sw_gfid gfid = layout_stripe_gfid(input, stripe);
    bool hole = gf_uuid_is_null(gfid.bytes);
    if (stripe > 0 && !input->stripe_gfids)
        return NULL;

    json_t *described =
        json_pack("{sO sO* sI sI}", "stat", json_object_get(input->layout, "stat"), "xattrs",
                  stripe == 0 ? json_object_get(input->layout, "xattrs") : NULL, "origin",
                  (json_int_t)extent.offset, "length", (json_int_t)(hole ? 0 : extent.length));
    if (hole) {
        json_object_set_new(described, "hole", json_true());
        gfid = input->file;
        for (size_t i = 0; i < sizeof(stripe); i++)
            gfid.bytes[i] ^= (unsigned char)(stripe >> 8 * i);
    }
    sw_json_set_gfid(described, "gfid", gfid);
    return described;
}

struct search {
    input_visitor *visit;
    GArray *directories;
};

static int
visit_entry(const struct sw_volume *volume, inode_t *directory, const gf_dirent_t *entry,
            void *context)
{
    struct search *search = context;
    struct sw_gfid gfid = sw_gfid_from(entry->d_stat.ia_gfid);
    struct sw_dentry dentry;

    if (entry->d_type == DT_DIR && !sw_gfid_equal(gfid, sw_shard_directory) &&
        !sw_gfid_equal(gfid, sw_hidden_directory))
        g_array_append_val(search->directories, gfid);
    else if (sw_is_input(entry->dict) &&
             sw_dentry_set(&dentry, sw_gfid_from(directory->gfid), entry->d_name) == 0)
        search->visit(gfid, &dentry);
    return 0;
}

int
layout_each_input(input_visitor *visit)
{
    g_autoptr(GArray) directories = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    int rc = 0;

    g_array_append_val(directories, sw_root_gfid);
    while (directories->len > 0 && rc != -ECANCELED) {
        USE_VOLUME();
        struct sw_gfid next = g_array_index(directories, struct sw_gfid, directories->len - 1);

        g_array_set_size(directories, directories->len - 1);
        int error =
            gluster_each_entry(volume, next, visit_entry, &(struct search){visit, directories});
        rc = error < 0 && error != -ENOENT && error != -ESTALE ? error : rc;
    }
    return rc;
}
