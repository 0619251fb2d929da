#include "xlators/resilience/chunk_state.h"

#include "xlators/resilience/cleanup.h"
#include "xlators/resilience/map_store.h"

/*
 *                          commit              write pages
 *   DAMAGED -------> PLAIN -------> CODED <------------------> MIXED
 *      write chunk    ^ ^             |          commit          |
 *                     | +-------------+--------------------------+
 *   UNREADABLE -------+     write chunk, or write the last coded page
 *       remove map (legal in every state)
 *
 * Decoding is a write of the coded pages. No transition alters what clients read, so each replica
 * makes its own. Each entry is the set of states that the event may lead to; 0 is illegal.
 */
#define TO(state) (1U << RES_##state)
/* clang-format off */
static const unsigned transitions[RES_STATE_COUNT][RES_EVENT_COUNT] = {
    /*                  commit     free blocks  write pages                        chunk      remove */
    [RES_PLAIN]      = {TO(CODED), TO(PLAIN),   TO(PLAIN),                         TO(PLAIN), TO(PLAIN)},
    [RES_CODED]      = {TO(CODED), TO(CODED),   TO(CODED) | TO(MIXED) | TO(PLAIN), TO(PLAIN), TO(PLAIN)},
    [RES_MIXED]      = {TO(CODED), TO(MIXED),   TO(MIXED) | TO(PLAIN),             TO(PLAIN), TO(PLAIN)},
    [RES_DAMAGED]    = {0,         0,           0,                                 TO(PLAIN), TO(PLAIN)},
    [RES_UNREADABLE] = {0,         0,           0,                                 0,         TO(PLAIN)},
};
/* clang-format on */

static const char *const state_names[] = {"plain", "coded", "mixed", "damaged", "unreadable"};
static const char *const event_names[] = {"commit", "free blocks", "write pages", "write chunk",
                                          "remove map"};

/* `error` is that of reading the slot. */
static enum res_chunk_state
__state_of(const struct res_file *file, const struct sw_slot *slot, int error)
{
    if (error < 0)
        return error == -EBADMSG && file->error == 0 ? RES_DAMAGED : RES_UNREADABLE;
    if (slot->group.id == 0)
        return RES_PLAIN;
    return sw_slot_is_fully_coded(slot, slot->group.length) ? RES_CODED : RES_MIXED;
}

/* Gives the slot its value after the event. Returns whether that value must be saved. */
static bool
update_slot(struct sw_slot *slot, enum res_chunk_state state, struct res_transition transition)
{
    unsigned first = transition.first;
    unsigned end;

    switch (transition.event) {
    case RES_COMMIT:
        *slot = (struct sw_slot){.group = *transition.group};
        return true;
    case RES_WRITE_PAGES:
    case RES_WRITE_CHUNK:
        if (!sw_slot_next_run(slot, &first, &end, transition.end))
            return state == RES_DAMAGED; /* such a slot reads as an empty one */
        sw_slot_localize(slot, transition.first, transition.end);
        return true;
    case RES_REMOVE_MAP:
        *slot = (struct sw_slot){0};
        return false;
    default:
        return false;
    }
}

/*
 * A changed slot is saved later, with others, since until then the saved one is still true enough:
 * after a commit the replica keeps its blocks, and after a write the old group keeps its shards
 * until the save. Only freeing the blocks relies on the new slot, so that event saves it first.
 */
int
res_chunk_apply(struct res_file *file, uint64_t chunk, struct res_transition transition)
{
    enum res_chunk_event event = transition.event;
    struct sw_slot slot;
    int rc = event == RES_COMMIT ? res_map_reserve_slot(file, chunk) : 0;
    if (rc < 0)
        return rc;

    pthread_mutex_lock(&file->base.lock);
    int error = __res_map_slot(file, chunk, &slot);
    enum res_chunk_state state = __state_of(file, &slot, error);
    bool changed = update_slot(&slot, state, transition);
    bool legal = transitions[state][event] >> __state_of(file, &slot, 0) & 1;

    if (legal && changed)
        rc = __res_map_set(file, chunk, &slot);
    bool needs_save = file->unsaved_count > 0 && !file->save_scheduled;
    pthread_mutex_unlock(&file->base.lock);

    if (!legal) {
        sw_log(file->res->xlator, ERROR, RES_MSG_ILLEGAL_TRANSITION,
               "refusing \"%s\" for chunk %" PRIu64 " of %s, which is %s", event_names[event],
               chunk, sw_gfid_text(file->base.gfid).text, state_names[state]);
        return error < 0 ? error : -EINVAL;
    }
    if (needs_save)
        res_cleanup_save_later(file);
    if (event == RES_FREE_BLOCKS && res_slot_has_unsaved_group(&slot))
        return res_map_save(file, transition.fd, false);
    return event == RES_REMOVE_MAP ? res_map_remove(file) : rc;
}

static struct res_transition
write_to(uint64_t chunk, uint64_t offset, uint64_t end)
{
    unsigned first = sw_chunk_page(sw_round_up(offset, SW_PAGE_BYTES), chunk);
    unsigned last = sw_chunk_page(end, chunk);

    return (struct res_transition){
        last == first + SW_CHUNK_PAGES ? RES_WRITE_CHUNK : RES_WRITE_PAGES, first, last};
}

int
res_chunk_check_write(struct res_file *file, uint64_t offset, uint64_t end)
{
    SW_LOCK_SCOPE(&file->base.lock);
    int rc = file->error;
    for (uint64_t chunk = offset / SW_CODING_CHUNK_BYTES;
         rc == 0 && chunk < file->header.slots && sw_chunk_start(chunk) < end; chunk++) {
        struct sw_slot slot;
        int error = __res_map_slot(file, chunk, &slot);

        if (!transitions[__state_of(file, &slot, error)][write_to(chunk, offset, end).event])
            rc = error;
    }
    return rc;
}

int
res_chunk_note_write(struct res_file *file, uint64_t offset, uint64_t end)
{
    uint64_t extent = res_map_extent(file);
    int rc = 0;

    for (uint64_t chunk = sw_round_up(offset, SW_PAGE_BYTES) / SW_CODING_CHUNK_BYTES;
         rc == 0 && chunk < extent && sw_chunk_start(chunk) < end; chunk++)
        rc = res_chunk_apply(file, chunk, write_to(chunk, offset, end));
    return rc;
}

int
res_chunk_trim(struct res_file *file, fd_t *fd, uint64_t size)
{
    int rc;

    if (size == 0 && res_map_extent(file) > 0) {
        rc = res_chunk_apply(file, 0, (struct res_transition){RES_REMOVE_MAP});
    } else {
        rc = res_chunk_note_write(file, size, UINT64_MAX);
        rc = rc < 0 ? rc : res_map_save(file, fd, false);
    }
    SW_LOCK_SCOPE(&file->base.lock);
    file->trimmed = rc == 0;
    return rc;
}
