#include "daemons/resilience/scrub.h"

#include "daemons/resilience/classes.h"
#include "daemons/resilience/recode.h"
#include "lib/common/units.h"

#include <fcntl.h>
#include <inttypes.h>

#define SWEEP_NS (3600 * SW_SECOND_NS)
#define LEAVING_SWEEP_NS (10 * SW_SECOND_NS) /* remove-brick waits for unused shards too */
#define SCRUB_NS (14 * SW_DAY_NS)
#define SCRUBBED_LINK "scrubbed"

/* On every replica, since one whose map has gone does not come across the file. */
static void
scrub_slots(const struct shift *shift, struct sw_gfid gfid, uint32_t chunk,
            struct findings *findings)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    unsigned count = ask_replicas(
        shift->scene, &(struct sw_message){.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk},
        calls);

    for (unsigned i = 0; i < count; i++) {
        if (calls[i].message.error != -EBADMSG)
            continue;
        int rc = restore(calls[i].to, gfid, chunk);

        findings->repaired_chunks += rc == 0;
        if (rc < 0 && calls[i].to != coder.id) { /* our own is counted with its shards */
            findings->unrepaired_chunks++;
            findings->error = rc;
        }
    }
}

void
scrub_chunk(struct shift *shift, struct sw_gfid gfid, uint32_t chunk, struct findings *findings)
{
    scrub_slots(shift, gfid, chunk, findings);

    struct sw_message own = {.op = SW_MSG_DESCRIBE, .gfid = gfid, .chunk = chunk};
    int rc = sw_peers_ask(coder.peers, coder.id, &own);
    if (rc == -ENOENT || (rc == 0 && own.slot.stripe.id == 0))
        return;

    findings->checked_chunks++;
    uint32_t damaged =
        rc < 0 ? 0
               : sw_remote_verify(&(struct sw_remote){coder.peers, coder.id, gfid, chunk, own.slot},
                                  true);
    uint64_t id = own.slot.stripe.id;
    /* A client may have rewritten it meanwhile. */
    if (rc == 0 && (damaged == 0 || sw_peers_ask(coder.peers, coder.id, &own) == -ENOENT ||
                    own.slot.stripe.id != id))
        return;

    findings->damaged_shards += (unsigned)__builtin_popcount(damaged);
    rc = rc < 0 ? rc : mend(shift, gfid, chunk, class_of(shift->scene, gfid).code);
    ++*(rc == 0 ? &findings->repaired_chunks : &findings->unrepaired_chunks);
    if (rc < 0) {
        findings->error = rc;
        g_warning("%s: cannot repair chunk %u of %s: %s", coder.brick, chunk,
                  sw_gfid_text(gfid).text, recode_strerror(rc));
    }
}

json_t *
findings_json(const struct findings *findings)
{
    json_t *result =
        json_pack("{ss*}", "cause", findings->error < 0 ? recode_strerror(findings->error) : NULL);

    sw_json_set_count(result, "checked_chunks", findings->checked_chunks);
    sw_json_set_count(result, "damaged_shards", findings->damaged_shards);
    sw_json_set_count(result, "repaired_chunks", findings->repaired_chunks);
    sw_json_set_count(result, "unrepaired_chunks", findings->unrepaired_chunks);
    return result;
}

static void
each_name(const char *directory, sw_name_visitor *visit, void *context)
{
    g_autofree char *path = g_build_filename(coder.brick, directory, NULL);

    (void)sw_each_name(AT_FDCWD, path, visit, context);
}

static int
scrub_file(int directory_fd, const char *name, void *findings)
{
    struct sw_gfid gfid;
    struct sw_mark mark = {0};

    if (!sw_gfid_parse(name, &gfid))
        return 0;
    if (sw_mark_read(coder.brick, gfid, &mark) == -EBADMSG)
        (void)restore(coder.id, gfid, 0);
    if (sw_mark_read(coder.brick, gfid, &mark) < 0)
        mark.slots = 1; /* to be told what is wrong */
    for (uint32_t chunk = 0; chunk < mark.slots;) {
        struct shift shift;

        (void)shift_begin(&shift, SHIFT_ANYWAY);
        do
            scrub_chunk(&shift, gfid, chunk++, findings);
        while (chunk < mark.slots && !shift_is_over(&shift));
        (void)shift_end(&shift);
    }
    return 0;
}

static int
tidy_map(int directory_fd, const char *name, void *unused)
{
    struct sw_message message = {.op = SW_MSG_TIDY};

    if (sw_gfid_parse(name, &message.gfid))
        (void)sw_peers_ask(coder.peers, coder.id, &message);
    return 0;
}

struct sweep {
    struct sw_membership roster;
    GHashTable *gone; /* owners that no brick is any more */
    uint64_t removed;
};

/* The roster must be newer than the shard, or its owner could be a brick that has only just come.
 */
static bool
is_gone(struct sweep *sweep, uint32_t owner)
{
    if (sw_membership_find(&sweep->roster, owner) || !sw_membership_is_complete(&sweep->roster))
        return false;
    if (g_hash_table_contains(sweep->gone, GUINT_TO_POINTER(owner)))
        return true;
    (void)sw_peers_refresh(coder.peers);
    sw_peers_roster(coder.peers, &sweep->roster);
    return !sw_membership_find(&sweep->roster, owner) &&
           sw_membership_is_complete(&sweep->roster) &&
           g_hash_table_add(sweep->gone, GUINT_TO_POINTER(owner));
}

static int
sweep_shard(int directory_fd, const char *text, void *context)
{
    struct sweep *sweep = context;
    struct sw_shard_name name;

    if (sw_shard_name_parse(text, &name) < 0)
        return 0;
    struct sw_message message = {.op = SW_MSG_USES,
                                 .gfid = name.gfid,
                                 .chunk = name.chunk,
                                 .slot.stripe.id = name.stripe_id};
    if (is_gone(sweep, name.owner) ||
        (sw_peers_ask(coder.peers, name.owner, &message) == 0 && !message.flag))
        sweep->removed += sw_shard_remove(directory_fd, name) == 0;
    return 0;
}

static uint64_t
sweep_up(void)
{
    g_autoptr(GHashTable) gone = g_hash_table_new(NULL, NULL);
    g_autofree struct sweep *sweep = g_new0(struct sweep, 1);

    sweep->gone = gone;
    sw_peers_roster(coder.peers, &sweep->roster);
    each_name(SW_BRICK_MAPS, tidy_map, NULL);
    each_name(SW_BRICK_SHARDS, sweep_shard, sweep);
    return sweep->removed;
}

static void
note_scrub(void)
{
    char text[32];
    SW_AUTO_FD home_fd = sw_brick_open_home(coder.brick);

    (void)sw_format(text, sizeof(text), "1 %" PRIu64, sw_unix_ns());
    (void)sw_replace_link(home_fd, SCRUBBED_LINK, text);
}

/* Damage to shards that nobody reads would otherwise add up until the stripe is lost. */
static void
schedule_scrub(void)
{
    char text[32];
    uint64_t scrubbed_ns;
    SW_AUTO_FD home_fd = sw_brick_open_home(coder.brick);

    if (sw_read_link(home_fd, SCRUBBED_LINK, text, sizeof(text)) < 0 || text[0] != '1' ||
        !sw_parse_field(text + 1, sw_unix_ns(), &scrubbed_ns)) {
        note_scrub();
    } else if (sw_sub_sat(sw_unix_ns(), scrubbed_ns) > SCRUB_NS) {
        LOCK_SCOPE(&coder.lock);
        coder.scrubs_wanted = coder.scrubs_begun + 1;
    }
}

static void
scrub_brick(uint64_t number)
{
    struct findings findings = {0};

    sw_peers_settle(coder.peers);
    each_name(SW_BRICK_MAPS, scrub_file, &findings);

    json_t *result = findings_json(&findings);
    sw_json_set_count(result, "unused_shards", sweep_up());
    sw_json_set_count(result, "number", number);
    note_scrub();
    LOCK_SCOPE(&coder.lock);
    json_decref(coder.scrub);
    coder.scrub = result;
}

/* Returns the number of a scrub that is wanted, or after a while 0. */
static uint64_t
await_scrub(void)
{
    LOCK_SCOPE(&coder.lock);
    if (coder.scrubs_begun == coder.scrubs_wanted)
        g_cond_wait_until(&coder.changed, &coder.lock, g_get_monotonic_time() + G_USEC_PER_SEC);
    return coder.scrubs_begun < coder.scrubs_wanted ? ++coder.scrubs_begun : 0;
}

/* A brick that returns has missed the requests to drop shards, and may have lost its own. */
gpointer
patrol_main(gpointer unused)
{
    uint64_t swept_digest = 0;
    uint64_t swept_ns = 0;

    for (;;) {
        uint64_t number = await_scrub();
        g_autofree struct scene *scene = scene_now();
        bool complete = sw_membership_is_complete(&scene->roster);
        uint64_t period_ns =
            sw_peers_is_leaving(coder.peers, coder.id) ? LEAVING_SWEEP_NS : SWEEP_NS;

        if (number > 0) {
            scrub_brick(number);
        } else if ((complete && scene_digest(scene) != swept_digest) ||
                   (swept_ns && sw_now_ns() - swept_ns > period_ns)) {
            (void)sweep_up();
            schedule_scrub();
            swept_ns = sw_now_ns();
        }
        if (number == 0)
            swept_digest = complete ? scene_digest(scene) : 0;
    }
    return NULL;
}
