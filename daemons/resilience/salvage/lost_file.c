#include "daemons/resilience/salvage/lost_file.h"

#include "lib/program/foreach.h"
#include "lib/resilience/manifest.h"
#include "lib/resilience/rpc/listing.h"
#include "lib/resilience/rpc/shard_io.h"

struct holding {
    uint32_t holder;
    struct sw_listed item;
};

struct search {
    struct sw_peers *peers;
    struct sw_membership membership;
    GHashTable *files;
    GHashTable *owners;
};

static void
free_file(gpointer item)
{
    struct lost_file *file = item;

    g_array_unref(file->manifests);
    g_array_unref(file->shards);
    g_free(file);
}

static void
add_manifest(uint32_t holder, const struct sw_listed *item, void *context)
{
    struct search *search = context;
    struct lost_file *file = g_hash_table_lookup(search->files, &item->name.gfid);

    if (!sw_owners_are_gone(item->owners, &search->membership))
        return;
    if (!file) {
        file = g_new(struct lost_file, 1);
        *file = (struct lost_file){item->name.gfid, search->peers,
                                   g_array_new(FALSE, FALSE, sizeof(struct holding)),
                                   g_array_new(FALSE, FALSE, sizeof(struct holding))};
        g_hash_table_add(search->files, file);
    }
    g_array_append_vals(file->manifests, &(struct holding){holder, *item}, 1);
    for (unsigned i = 0; i < SW_MAX_REPLICAS && item->owners[i]; i++)
        g_hash_table_add(search->owners, GUINT_TO_POINTER(item->owners[i]));
}

static void
add_shard(uint32_t holder, const struct sw_listed *item, void *files)
{
    const struct lost_file *file = g_hash_table_lookup(files, &item->name.gfid);

    if (file)
        g_array_append_vals(file->shards, &(struct holding){holder, *item}, 1);
}

static int
by_group(gconstpointer first, gconstpointer second)
{
    const struct sw_shard_name *a = &((const struct holding *)first)->item.name;
    const struct sw_shard_name *b = &((const struct holding *)second)->item.name;

    return a->chunk != b->chunk   ? sw_order(a->chunk, b->chunk)
           : a->owner != b->owner ? sw_order(a->owner, b->owner)
                                  : sw_order(a->group_id, b->group_id);
}

GHashTable *
lost_files_find(struct sw_peers *peers)
{
    g_autoptr(GHashTable) files =
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, free_file, NULL);
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    struct search search = {peers, .files = files, owners};

    sw_peers_membership(peers, &search.membership);
    if (!sw_membership_is_complete(&search.membership) ||
        sw_listing_each(peers, SW_MSG_LIST_MANIFESTS, 0, add_manifest, &search) < 0)
        return NULL;
    SW_FOREACH_KEY (void, owner, owners) {
        if (sw_listing_each(peers, SW_MSG_LIST_SHARDS, GPOINTER_TO_UINT(owner), add_shard, files) <
            0)
            return NULL;
    }
    SW_FOREACH_KEY (struct lost_file, file, files)
        g_array_sort(file->shards, by_group);
    return g_steal_pointer(&files);
}

static GBytes *
fetch_body(const struct lost_file *file, uint32_t holder)
{
    struct sw_message about = {.op = SW_MSG_MANIFEST_DESCRIBE, .gfid = file->gfid};

    if (sw_peers_ask(file->peers, holder, &about) < 0 || about.size > SW_MANIFEST_MAX_BYTES)
        return NULL;

    g_autofree struct sw_manifest_header *header = g_malloc(about.size);
    struct sw_call call = {
        holder,
        {.op = SW_MSG_MANIFEST_GET, .gfid = file->gfid, .length = (uint32_t)about.size},
        header};
    sw_peers_call(file->peers, &call, 1);
    return call.message.error == 0 &&
                   sw_manifest_validate(&(struct sw_manifest){header, about.size}, file->gfid) == 0
               ? g_bytes_new(header + 1, about.size - sizeof(*header))
               : NULL;
}

bool
lost_file_describe(const struct lost_file *file, struct description *description)
{
    g_autoptr(GHashTable) copies =
        g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
    GBytes *commonest = NULL;
    unsigned most = 0;

    SW_FOREACH_ELEMENT (const struct holding, holding, file->manifests) {
        GBytes *body = fetch_body(file, holding->holder);

        if (body)
            g_hash_table_insert(
                copies, body,
                GUINT_TO_POINTER(GPOINTER_TO_UINT(g_hash_table_lookup(copies, body)) + 1));
    }
    SW_FOREACH_KEY (GBytes, body, copies) {
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(copies, body));

        commonest = count > most ? body : commonest;
        most = MAX(most, count);
    }
    if (!commonest)
        return false;

    g_autoptr(GVariant) body = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(SW_MANIFEST_TYPE), commonest, FALSE));
    guint8 needed;
    gint64 seconds;
    guint32 nanoseconds;
    g_variant_get(body, "(ytuuuxu@a(ayay)@a(ayay)@at)", &needed, &description->size,
                  &description->mode, &description->uid, &description->gid, &seconds, &nanoseconds,
                  &description->names, &description->attributes, &description->hashes);
    description->modified = (struct timespec){seconds, nanoseconds};
    description->is_current = most >= needed;
    return description->size > 0 &&
           g_variant_n_children(description->hashes) == sw_chunk_count(description->size);
}

void
description_clear(struct description *description)
{
    g_clear_pointer(&description->names, g_variant_unref);
    g_clear_pointer(&description->attributes, g_variant_unref);
    g_clear_pointer(&description->hashes, g_variant_unref);
}

uint64_t
description_hash(const struct description *description, uint32_t chunk)
{
    guint64 hash;

    g_variant_get_child(description->hashes, chunk, "t", &hash);
    return hash;
}

static struct sw_shard_io
group_of(const struct lost_file *file, const struct sw_listed *item)
{
    return (struct sw_shard_io){file->peers, item->name.owner, file->gfid, item->name.chunk,
                                .slot.group = {item->name.group_id, item->shard.hash,
                                               item->shard.length, item->shard.code}};
}

static guint
first_shard_of(const struct lost_file *file, uint32_t chunk)
{
    guint first = 0;

    for (guint end = file->shards->len; first < end;) {
        guint middle = first + (end - first) / 2;

        if (g_array_index(file->shards, struct holding, middle).item.name.chunk < chunk)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

/* A chunk can have a group for each owner, and older ones that were never dropped. */
void *
lost_file_read(const struct lost_file *file, uint32_t chunk, uint32_t length, uint64_t hash)
{
    const struct holding *shards = (const struct holding *)(void *)file->shards->data;

    for (guint i = first_shard_of(file, chunk);
         i < file->shards->len && shards[i].item.name.chunk == chunk;) {
        const struct holding *first = &shards[i];
        struct sw_shard_io io = group_of(file, &first->item);
        struct sw_parity_group *group = &io.slot.group;

        if (group->hash != hash || group->length != length) {
            i++;
            continue;
        }
        for (; i < file->shards->len && by_group(first, &shards[i]) == 0; i++)
            group->holders[shards[i].item.shard.index] = shards[i].holder;

        g_autofree void *bytes = g_malloc(sw_parity_group_buffer_bytes(group->code));
        if (sw_shard_io_read_all(&io, bytes) == 0 && sw_content_hash(0, bytes, length) == hash)
            return g_steal_pointer(&bytes);
    }
    return NULL;
}

/* The manifests go first: without them, the sweep removes any shards that are left. */
bool
lost_file_discard(const struct lost_file *file)
{
    SW_FOREACH_ELEMENT (const struct holding, manifest, file->manifests) {
        struct sw_message drop = {
            .op = SW_MSG_MANIFEST_DROP, .gfid = file->gfid, .owners = {manifest->item.owners[0]}};

        if (sw_peers_ask(file->peers, manifest->holder, &drop) < 0)
            return false;
    }
    SW_FOREACH_ELEMENT (const struct holding, shard, file->shards) {
        struct sw_shard_io io = group_of(file, &shard->item);
        struct sw_call call = sw_shard_io_call(&io, SW_MSG_DROP, shard->item.shard.index);

        (void)sw_peers_ask(file->peers, shard->holder, &call.message);
    }
    return true;
}
