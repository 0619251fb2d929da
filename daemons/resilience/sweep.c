#include "daemons/resilience/sweep.h"

#include "lib/program/gfid_set.h"
#include "lib/resilience/manifest.h"
#include "lib/resilience/rpc/listing.h"

#include <fcntl.h>

static GMutex lost_lock; /* nothing is taken under it */
static GArray *lost;     /* of struct sw_gfid */

struct sweep {
    struct sw_membership membership;
    GHashTable *gone;       /* ids of owners that have been wiped or removed */
    GHashTable *lost_files; /* such an id -> the gfids of its lost files, or NULL if unknown */
    GHashTable *listing;    /* the set that is being filled */
    GArray *lost_here;
    uint64_t removed;
};

static int
clean_map(int directory_fd, const char *name, void *unused)
{
    struct sw_message message = {.op = SW_MSG_CLEAN_MAP};

    if (sw_gfid_parse(name, &message.gfid))
        (void)sw_peers_ask(encoder.peers, encoder.id, &message);
    return 0;
}

/*
 * Whether the owner has been wiped or removed. The membership is refreshed before saying so, since
 * the owner could be a brick that has only just been added.
 */
static bool
is_gone(struct sweep *sweep, uint32_t owner)
{
    if (sw_membership_find(&sweep->membership, owner) ||
        !sw_membership_is_complete(&sweep->membership))
        return false;
    if (g_hash_table_contains(sweep->gone, GUINT_TO_POINTER(owner)))
        return true;
    (void)sw_peers_refresh(encoder.peers);
    sw_peers_membership(encoder.peers, &sweep->membership);
    return !sw_membership_find(&sweep->membership, owner) &&
           sw_membership_is_complete(&sweep->membership) &&
           g_hash_table_add(sweep->gone, GUINT_TO_POINTER(owner));
}

static bool
may_be_current(uint32_t owner, struct sw_gfid gfid, const struct sw_manifest *held)
{
    struct sw_message message = {.op = SW_MSG_MANIFEST_DESCRIBE, .gfid = gfid};
    int rc = sw_peers_ask(encoder.peers, owner, &message);

    return rc < 0 ? rc != -ENOENT : message.check == held->header->check;
}

static int
sweep_manifest(int directory_fd, const char *name, void *context)
{
    struct sweep *sweep = context;
    struct sw_message drop = {.op = SW_MSG_MANIFEST_DROP, .flag = true};
    SW_AUTO_MANIFEST held = {0};
    bool has_owner = false;

    if (!sw_gfid_parse(name, &drop.gfid) || sw_manifest_read(directory_fd, drop.gfid, &held) < 0)
        return 0;
    for (unsigned i = 0; i < SW_MAX_REPLICAS && held.header->owners[i]; i++) {
        if (is_gone(sweep, held.header->owners[i]))
            continue;
        if (may_be_current(held.header->owners[i], drop.gfid, &held))
            return 0;
        has_owner = true;
    }
    drop.check = held.header->check;
    if (has_owner)
        (void)sw_peers_ask(encoder.peers, encoder.id, &drop);
    else
        g_array_append_val(sweep->lost_here, drop.gfid);
    return 0;
}

static void
note_if_lost(uint32_t holder, const struct sw_listed *manifest, void *context)
{
    struct sweep *sweep = context;

    if (sw_owners_are_gone(manifest->owners, &sweep->membership))
        gfid_set_add(sweep->listing, manifest->name.gfid);
}

/* For a shard whose owner is gone. The file's manifest may be on other bricks only. */
static bool
may_be_salvaged(struct sweep *sweep, struct sw_shard_name name)
{
    gpointer owner = GUINT_TO_POINTER(name.owner);

    if (!g_hash_table_contains(sweep->lost_files, owner)) {
        sweep->listing = gfid_set_new();
        if (sw_listing_each(encoder.peers, SW_MSG_LIST_MANIFESTS, name.owner, note_if_lost, sweep) <
            0)
            g_clear_pointer(&sweep->listing, g_hash_table_unref);
        g_hash_table_insert(sweep->lost_files, owner, sweep->listing);
    }

    GHashTable *files = g_hash_table_lookup(sweep->lost_files, owner);
    return !files || g_hash_table_contains(files, &name.gfid);
}

static int
sweep_shard(int directory_fd, const char *text, void *context)
{
    struct sweep *sweep = context;
    struct sw_shard_name name;

    if (sw_shard_name_parse(text, &name) < 0)
        return 0;
    struct sw_message message = {.op = SW_MSG_IS_USED,
                                 .gfid = name.gfid,
                                 .chunk = name.chunk,
                                 .slot.group.id = name.group_id};
    if (is_gone(sweep, name.owner)
            ? !may_be_salvaged(sweep, name)
            : sw_peers_ask(encoder.peers, name.owner, &message) == 0 && !message.flag)
        sweep->removed += sw_shard_remove(directory_fd, name) == 0;
    return 0;
}

static void
free_set(gpointer set)
{
    if (set)
        g_hash_table_unref(set);
}

uint64_t
sweep_brick(void)
{
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) lost_files = g_hash_table_new_full(NULL, NULL, NULL, free_set);
    g_autofree struct sweep *sweep = g_new(struct sweep, 1);

    *sweep = (struct sweep){
        .gone = gone, lost_files, NULL, g_array_new(FALSE, FALSE, sizeof(struct sw_gfid))};
    sw_peers_membership(encoder.peers, &sweep->membership);
    (void)encoder_each_name(SW_BRICK_MANIFESTS, sweep_manifest, sweep);
    g_mutex_lock(&lost_lock);
    g_autoptr(GArray) earlier = lost;
    lost = sweep->lost_here;
    g_mutex_unlock(&lost_lock);
    (void)encoder_each_name(SW_BRICK_MAPS, clean_map, NULL);
    (void)encoder_each_name(SW_BRICK_SHARDS, sweep_shard, sweep);
    return sweep->removed;
}

bool
sweep_has_found_lost_files(void)
{
    LOCK_SCOPE(&lost_lock);
    while (lost && lost->len > 0 &&
           faccessat(encoder.manifests_fd,
                     sw_gfid_text(g_array_index(lost, struct sw_gfid, lost->len - 1)).text, F_OK,
                     0) < 0)
        g_array_set_size(lost, lost->len - 1);
    return lost && lost->len > 0;
}
