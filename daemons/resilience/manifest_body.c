#include "daemons/resilience/manifest_body.h"

#include "lib/buffer/record.h"
#include "lib/resilience/manifest.h"

#include <fcntl.h>
#include <sys/xattr.h>

#include <linux/xattr.h>

static int
compare_keys(gconstpointer a, gconstpointer b, gpointer unused)
{
    return g_bytes_compare(a, b);
}

/* Each replica must arrive at the same bytes, so the pairs are kept sorted by their first half. */
static GTree *
new_pairs(void)
{
    return g_tree_new_full(compare_keys, NULL, (GDestroyNotify)g_bytes_unref,
                           (GDestroyNotify)g_variant_unref);
}

static void
add_pair(GTree *pairs, GBytes *key, GVariant *first, GVariant *second)
{
    g_tree_insert(pairs, key, g_variant_ref_sink(g_variant_new("(@ay@ay)", first, second)));
}

static GVariant *
bytes_of(const void *bytes, size_t length)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, length, 1);
}

static GVariant *
array_of(GTree *pairs)
{
    GVariantBuilder builder;

    g_variant_builder_init(&builder, G_VARIANT_TYPE("a(ayay)"));
    for (GTreeNode *node = g_tree_node_first(pairs); node; node = g_tree_node_next(node))
        g_variant_builder_add_value(&builder, g_tree_node_value(node));
    return g_variant_builder_end(&builder);
}

struct names {
    ino_t inode;
    GTree *found;
};

static int
add_name(const struct sw_dentry *dentry, void *context)
{
    struct names *names = context;
    SW_AUTO_FD parent_fd = sw_brick_open_gfid(encoder.brick, dentry->parent);
    char text[SW_DENTRY_TEXT_SIZE];
    struct stat status;

    sw_dentry_format(dentry, text);
    if (parent_fd >= 0 && fstatat(parent_fd, dentry->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        status.st_ino == names->inode)
        add_pair(names->found, g_bytes_new(text, strlen(text)),
                 bytes_of(dentry->parent.bytes, sizeof(dentry->parent.bytes)),
                 g_variant_new_bytestring(dentry->name));
    return 0;
}

static bool
read_attributes(int fd, GTree *found)
{
    g_autofree char *names = g_malloc(XATTR_LIST_MAX);
    g_autofree char *value = g_malloc(XATTR_SIZE_MAX);
    ssize_t length = flistxattr(fd, names, XATTR_LIST_MAX);

    for (const char *name = names; name < names + length; name += strlen(name) + 1) {
        if (!g_str_has_prefix(name, "user.") && strcmp(name, XATTR_NAME_POSIX_ACL_ACCESS) != 0)
            continue;
        ssize_t size = fgetxattr(fd, name, value, XATTR_SIZE_MAX);
        if (size < 0)
            return false;
        add_pair(found, g_bytes_new(name, strlen(name)), g_variant_new_bytestring(name),
                 bytes_of(value, (size_t)size));
    }
    return length >= 0;
}

static bool
read_hashes(struct sw_gfid gfid, uint64_t slots, uint64_t size, unsigned replicas, GArray *hashes,
            struct sw_parity_group *first)
{
    SW_AUTO_FD map_fd = open(sw_map_path(encoder.brick, gfid).path, O_RDONLY | O_CLOEXEC);

    first->id = 0;
    for (uint32_t chunk = 0; chunk < sw_chunk_count(size); chunk++) {
        struct sw_slot slot = {0};

        if (chunk < slots && sw_slot_read(map_fd, gfid, chunk, &slot) < 0)
            return false;
        if (slot.group.id != 0 &&
            (!sw_slot_is_fully_coded(&slot, sw_chunk_length(size, chunk)) || slot.group.hash == 0 ||
             !sw_code_outlasts_replicas(slot.group.code, replicas)))
            return false;
        if (first->id == 0)
            *first = slot.group;
        g_array_append_val(hashes, slot.group.hash);
    }
    return first->id != 0;
}

/* A write reaches the stored map late, but it puts data on the replica at once. */
GVariant *
manifest_body_make(struct sw_gfid gfid, unsigned replicas, struct sw_parity_group *first)
{
    struct sw_handle handle = sw_brick_handle(encoder.brick, gfid);
    struct sw_map_header header;
    struct sw_record record;
    struct stat status;

    if (sw_map_header_read(encoder.brick, gfid, &header) < 0 || header.slots == 0 ||
        sw_brick_kind(encoder.brick, gfid, &status) != SW_KIND_FILE ||
        (uint64_t)status.st_size > SW_MANIFEST_MAX_FILE_BYTES ||
        sw_record_read(handle.path, &record) < 0 || !sw_is_resident(record.state))
        return NULL;

    SW_AUTO_FD fd = open(handle.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);
    uint64_t size = (uint64_t)status.st_size;
    g_autoptr(GArray) hashes = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_autoptr(GTree) names = new_pairs();
    g_autoptr(GTree) attributes = new_pairs();
    struct timespec times[2];
    if (sw_next_data(fd, 0, size) != status.st_size ||
        !read_hashes(gfid, header.slots, size, replicas, hashes, first) ||
        !read_attributes(fd, attributes) ||
        sw_brick_each_dentry(encoder.brick, gfid, add_name, &(struct names){status.st_ino, names}) <
            0)
        return NULL;

    sw_brick_times_fd(fd, &status, times);
    return g_variant_ref_sink(g_variant_new(
        "(ytuuuxu@a(ayay)@a(ayay)@at)", first->code.k, size, status.st_mode & ALLPERMS,
        status.st_uid, status.st_gid, (gint64)times[1].tv_sec, (guint32)times[1].tv_nsec,
        array_of(names), array_of(attributes),
        g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, hashes->data, hashes->len,
                                  sizeof(uint64_t))));
}
