/* An input's layout is its attributes, and the gfids of its later pieces. */
#include "daemons/recovery/gluster/gluster.h"

#define MAX_XATTR_BYTES (256 * SW_KIB)

static uint64_t
piece_bytes(const struct input *input)
{
    return sw_max(sw_json_count(input->layout, "piece_bytes"), 1);
}

struct extent
layout_extent(const struct input *input, uint64_t piece)
{
    uint64_t offset =
        piece > input->size / piece_bytes(input) ? input->size : piece * piece_bytes(input);

    return (struct extent){offset, sw_min(piece_bytes(input), input->size - offset)};
}

struct sw_gfid
layout_piece_gfid(const struct input *input, uint64_t piece)
{
    size_t size = 0;
    const struct sw_gfid *gfids = input->pieces ? g_bytes_get_data(input->pieces, &size) : NULL;

    return piece == 0                       ? input->file
           : piece <= size / sizeof(*gfids) ? gfids[piece - 1]
                                            : (struct sw_gfid){0};
}

/* Keeps the names that are still the file's, and marks their directories for the clients. */
static void
check_places(const struct sw_volume *volume, struct input *input, const struct sw_dentry *hint)
{
    if (hint && input_find_place(input, hint) < 0)
        g_array_append_vals(input->places, hint, 1);
    for (guint i = input->places->len; i-- > 0;) {
        const struct sw_dentry *place = &g_array_index(input->places, struct sw_dentry, i);
        SW_AUTO_FOUND parent = {0};
        SW_AUTO_FOUND found = {0};
        int rc = sw_find(volume, place->parent, &parent);

        rc = rc < 0 ? rc : sw_find_in(volume, parent.inode, place->name, &found);
        if (rc == 0 && sw_gfid_equal(sw_gfid_from(found.stat.ia_gfid), input->file))
            (void)sw_mark_directory(volume, parent.inode, SW_INPUTS_XATTR);
        else if (rc == 0 || rc == -ENOENT || rc == -ESTALE)
            g_array_remove_index(input->places, i);
    }
}

int
layout_look(struct input *input, const struct sw_dentry *hint)
{
    VISIT_VOLUME();
    SW_AUTO_FOUND found = {0};
    SW_AUTO_LOC loc = {0};
    SW_AUTO_DICT *all = NULL;
    int rc = sw_find(volume, input->file, &found);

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
                              "piece_bytes", (json_int_t)sw_piece_bytes(&found));
    check_places(volume, input, hint);
    /* If its brick has died meanwhile, its names have seemed to be gone. */
    return sw_find(volume, input->file, &found) < 0 ? -ENOTCONN : 0;
}

/* As the translator's guard has it. */
static bool
may_have_holes(const struct sw_volume *volume, struct sw_gfid file)
{
    SW_AUTO_FOUND found = {0};
    struct sw_census census;

    return sw_labels_read(volume, &census) == 0 && census.down == 0 &&
           sw_find(volume, file, &found) == 0 && sw_epoch_of(found.xattrs) == census.stamp.epoch;
}

int
layout_survey(struct input *input)
{
    VISIT_VOLUME();
    g_autoptr(GByteArray) gfids = g_byte_array_new();
    SW_AUTO_FOUND directory = {0};
    SW_AUTO_FOUND found = {0};
    bool has_holes = false;

    for (uint64_t piece = 1; layout_extent(input, piece).length > 0; piece++) {
        struct sw_dentry place;
        int rc = directory.inode ? 0 : sw_find(volume, sw_shard_directory, &directory);

        sw_piece_place(input->file, piece, &place);
        rc = rc < 0 ? rc : sw_find_in(volume, directory.inode, place.name, &found);
        if (rc < 0 && rc != -ENOENT && rc != -ESTALE)
            return rc;
        has_holes = has_holes || rc < 0;
        g_byte_array_append(gfids, rc < 0 ? (struct sw_gfid){0}.bytes : found.stat.ia_gfid,
                            sizeof(struct sw_gfid));
    }
    if (has_holes && !may_have_holes(volume, input->file))
        return -EIO;
    g_bytes_unref(input->pieces);
    input->pieces = g_byte_array_free_to_bytes(g_steal_pointer(&gfids));
    return 0;
}

int
layout_read(const struct input *input, uint64_t stripe, void *bytes)
{
    VISIT_VOLUME();
    uint64_t start = stripe * SW_STRIPE_BYTES;
    uint64_t end = start + sw_stripe_length(input->size, stripe);
    int rc = 0;

    memset(bytes, 0, end - start);
    for (uint64_t offset = start; rc >= 0 && offset < end;) {
        struct extent extent = layout_extent(input, offset / piece_bytes(input));
        struct sw_gfid gfid = layout_piece_gfid(input, offset / piece_bytes(input));
        size_t length = sw_min(end, extent.offset + extent.length) - offset;
        SW_AUTO_FOUND found = {0};

        rc = gf_uuid_is_null(gfid.bytes) ? 0 : sw_find(volume, gfid, &found);
        if (found.inode)
            rc = sw_read(volume, found.inode, (char *)bytes + (offset - start), length,
                         offset - extent.offset);
        offset += length;
    }
    return MIN(rc, 0);
}

int
layout_is_lost(const struct input *input, struct extent extent)
{
    VISIT_VOLUME();
    uint64_t last = sw_sub_sat(extent.offset + extent.length, 1) / piece_bytes(input);

    for (uint64_t piece = extent.offset / piece_bytes(input); piece <= last; piece++) {
        struct sw_gfid gfid = layout_piece_gfid(input, piece);
        SW_AUTO_FOUND found = {0};
        struct sw_dentry place;

        sw_piece_place(input->file, piece, &place);
        if (piece > 0 && !input->pieces
                ? sw_find_place(volume, &place, &found) < 0
                : !gf_uuid_is_null(gfid.bytes) && (sw_find(volume, gfid, &found) < 0 ||
                                                   sw_dict_has(found.xattrs, SW_UNFINISHED_XATTR)))
            return 1;
    }
    return 0;
}

json_t *
layout_describe(const struct input *input, uint64_t piece)
{
    struct extent extent = layout_extent(input, piece);
    struct sw_gfid gfid = layout_piece_gfid(input, piece);
    bool hole = gf_uuid_is_null(gfid.bytes);
    if (piece > 0 && !input->pieces)
        return NULL;

    json_t *described =
        json_pack("{sO sO* sI sI}", "stat", json_object_get(input->layout, "stat"), "xattrs",
                  piece == 0 ? json_object_get(input->layout, "xattrs") : NULL, "origin",
                  (json_int_t)extent.offset, "length", (json_int_t)(hole ? 0 : extent.length));
    if (hole) {
        json_object_set_new(described, "hole", json_true());
        gfid = input->file;
        for (size_t i = 0; i < sizeof(piece); i++)
            gfid.bytes[i] ^= (unsigned char)(piece >> 8 * i);
    }
    sw_json_set_gfid(described, "gfid", gfid);
    return described;
}

struct search {
    input_visitor *visit;
    GArray *directories;
};

static int
consider(const struct sw_volume *volume, inode_t *directory, const gf_dirent_t *entry,
         void *context)
{
    struct search *search = context;
    struct sw_gfid gfid = sw_gfid_from(entry->d_stat.ia_gfid);
    struct sw_dentry place;

    if (entry->d_type == DT_DIR && !sw_gfid_equal(gfid, sw_shard_directory) &&
        !sw_gfid_equal(gfid, sw_hidden_directory))
        g_array_append_val(search->directories, gfid);
    else if (sw_is_input(entry->dict) &&
             sw_dentry_set(&place, sw_gfid_from(directory->gfid), entry->d_name) == 0)
        search->visit(gfid, &place);
    return 0;
}

int
layout_each_input(input_visitor *visit)
{
    g_autoptr(GArray) directories = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));
    int rc = 0;

    g_array_append_val(directories, sw_root_gfid);
    while (directories->len > 0 && rc != -ECANCELED) {
        VISIT_VOLUME();
        struct sw_gfid next = g_array_index(directories, struct sw_gfid, directories->len - 1);

        g_array_set_size(directories, directories->len - 1);
        int error =
            gluster_each_entry(volume, next, consider, &(struct search){visit, directories});
        rc = error < 0 && error != -ENOENT && error != -ESTALE ? error : rc;
    }
    return rc;
}
