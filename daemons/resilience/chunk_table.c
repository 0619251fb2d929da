#include "daemons/resilience/chunk_table.h"
#include "lib/buffer/record.h"

#include "daemons/resilience/classes.h"

#include <fcntl.h>

#define LONG_AGO 1                /* the start of the server */
#define SMALL_BYTES (16 * SW_KIB) /* no code pays below this */

static void
free_account(gpointer item)
{
    struct account *account = item;

    g_array_unref(account->chunks);
    g_array_unref(account->heats);
    g_free(account);
}

void
ledger_init(struct ledger *ledger)
{
    *ledger = (struct ledger){
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, free_account, NULL)};
}

struct account *
ledger_find(const struct ledger *ledger, struct sw_gfid gfid)
{
    return g_hash_table_lookup(ledger->accounts, &gfid);
}

static struct account *
open_account(struct ledger *ledger, struct sw_gfid gfid)
{
    struct account *account = ledger_find(ledger, gfid);

    if (!account) {
        account = g_new(struct account, 1);
        *account = (struct account){gfid, .stale = true,
                                    .chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk)),
                                    .heats = g_array_new(FALSE, FALSE, sizeof(struct sw_writes))};
        g_hash_table_add(ledger->accounts, account);
    }
    return account;
}

static int
doubt_file(struct sw_gfid gfid, void *ledger)
{
    open_account(ledger, gfid)->stale = true;
    return 0;
}

void
ledger_scan(struct ledger *ledger)
{
    ledger_doubt_all(ledger);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        (void)sw_brick_each_handle(coder.brick, byte, doubt_file, ledger);
}

void
ledger_doubt_all(struct ledger *ledger)
{
    GHashTableIter iterator;
    gpointer account;

    g_hash_table_iter_init(&iterator, ledger->accounts);
    while (g_hash_table_iter_next(&iterator, &account, NULL))
        ((struct account *)account)->stale = true;
}

static struct chunk *
chunk_at(const struct account *account, guint place)
{
    return &g_array_index(account->chunks, struct chunk, place);
}

static struct sw_writes *
heat_at(const struct account *account, guint place)
{
    return &g_array_index(account->heats, struct sw_writes, place);
}

/* Returns whether the account has the chunk. The place is where it is, or would be. */
static bool
locate(const struct account *account, uint32_t number, guint *place)
{
    guint end = account->chunks->len;

    for (*place = 0; *place < end;) {
        guint middle = *place + (end - *place) / 2;

        if (chunk_at(account, middle)->number < number)
            *place = middle + 1;
        else
            end = middle;
    }
    return *place < account->chunks->len && chunk_at(account, *place)->number == number;
}

struct chunk *
account_chunk(const struct account *account, uint32_t number)
{
    guint place;

    return locate(account, number, &place) ? chunk_at(account, place) : NULL;
}

/* Returns its place. */
static guint
add_chunk(struct account *account, uint32_t number)
{
    guint place;

    if (!locate(account, number, &place)) {
        g_array_insert_vals(account->chunks, place, &(struct chunk){number, .stale = true}, 1);
        g_array_insert_vals(account->heats, place, &(struct sw_writes){0}, 1);
    }
    return place;
}

void
ledger_note(struct ledger *ledger, const struct timed_event *timed)
{
    const struct sw_event *event = &timed->event;

    if (event->kind == SW_EVENT_CLASSES) {
        ledger_doubt_all(ledger);
        return;
    }
    struct account *account = open_account(ledger, event->gfid);
    if (event->kind == SW_EVENT_FILE || event->chunk >= SW_MAX_CODED_CHUNKS) {
        account->stale = true;
        return;
    }
    guint place = add_chunk(account, event->chunk);
    struct chunk *chunk = chunk_at(account, place);
    struct sw_writes *heat = heat_at(account, place);

    account->partly_stale = chunk->stale = true;
    if (event->kind == SW_EVENT_WRITE || event->kind == SW_EVENT_COPY)
        chunk->touched_ns = timed->when_ns;
    if (event->kind == SW_EVENT_COPY && heat->references == 0) {
        *heat = sw_heat_since(LONG_AGO);
    } else if (event->kind == SW_EVENT_WRITE) {
        sw_heat_note(heat, timed->when_ns);
        ledger->written_ns = timed->when_ns;
    } else if (event->kind == SW_EVENT_DEGRADED) {
        chunk->missed = true;
    }
}

uint64_t
data_bytes(int fd, uint64_t from, uint64_t to)
{
    uint64_t bytes = 0;

    while (from < to) {
        int64_t data = sw_next_data(fd, from, to);
        int64_t hole =
            data < 0 || (uint64_t)data == to ? data : sw_next_hole(fd, (uint64_t)data, to);

        if (hole <= data)
            break;
        bytes += (uint64_t)(hole - data);
        from = (uint64_t)hole;
    }
    return bytes;
}

static void
judge_holders(struct chunk *chunk, const struct scene *scene, struct sw_stripe stripe)
{
    chunk->absent = 0;
    chunk->replaced = false;
    for (unsigned i = 0; i < stripe.code.n; i++) {
        chunk->absent += !sw_membership_is_up(&scene->roster, stripe.holders[i]);
        chunk->replaced =
            chunk->replaced || (!sw_membership_find(&scene->roster, stripe.holders[i]) &&
                                sw_membership_is_complete(&scene->roster));
    }
    chunk->misplaced =
        __builtin_popcount(sw_holders_prune(scene->sites, scene->roster.count, stripe.code,
                                            stripe.holders)) > chunk->absent;
}

struct survey {
    const struct scene *scene;
    int fd;
    int map_fd;
    struct sw_mark mark;
    int mark_error;
    uint64_t next_data;   /* none lies between the last chunk and this */
    uint64_t modified_ns; /* on the monotonic clock */
};

static void
survey_chunk(struct survey *survey, struct account *account, guint place)
{
    struct chunk *chunk = chunk_at(account, place);
    uint32_t index = chunk->number;
    uint64_t start = sw_chunk_start(index);
    struct sw_slot slot = {0};

    if (survey->next_data <= start)
        survey->next_data = (uint64_t)MAX(sw_next_data(survey->fd, start, account->size), 0);
    chunk->local_bytes = (uint32_t)data_bytes(survey->fd, survey->next_data,
                                              start + sw_chunk_length(account->size, index));
    chunk->unreadable =
        survey->mark_error < 0 || (index < survey->mark.slots &&
                                   sw_slot_read(survey->map_fd, account->gfid, index, &slot) < 0);
    chunk->coded_bytes = slot.stripe.length;
    chunk->code = slot.stripe.code;
    chunk->missed = chunk->missed && chunk->coded_bytes > 0;
    judge_holders(chunk, survey->scene, slot.stripe);
    if (chunk->coded_bytes == 0 || chunk->local_bytes == 0)
        chunk->mixed_ns = 0;
    else if (chunk->mixed_ns == 0)
        chunk->mixed_ns = sw_now_ns();
    if (account->stale)
        chunk->retry_ns = 0;
    if (heat_at(account, place)->written_ns == 0)
        *heat_at(account, place) = sw_heat_since(survey->modified_ns);
    chunk->stale = false;
}

/* Adds those of the first `count` chunks that have data or a stripe, or whose slot is damaged. */
static void
find_chunks(const struct survey *survey, struct account *account, uint32_t count)
{
    uint64_t next_data = 0;

    for (uint32_t number = 0; number < count; number++) {
        struct sw_slot slot;

        if (next_data <= sw_chunk_start(number))
            next_data =
                (uint64_t)MAX(sw_next_data(survey->fd, sw_chunk_start(number), account->size), 0);
        if (number >= survey->mark.slots && (number > 0 || survey->mark_error == 0)) {
            if (next_data >= account->size)
                return;
            number = (uint32_t)CLAMP(next_data / SW_CODING_CHUNK_BYTES, number, count - 1);
        }
        if ((next_data < account->size && next_data < sw_chunk_start(number + 1)) ||
            survey->mark_error < 0 ||
            (number < survey->mark.slots &&
             (sw_slot_read(survey->map_fd, account->gfid, number, &slot) < 0 ||
              slot.stripe.id != 0)))
            add_chunk(account, number);
    }
}

/* Returns whether the file is one that takes space on the volume's bricks. */
static bool
survey_file(struct account *account, const struct scene *scene)
{
    struct sw_handle handle = sw_brick_handle(coder.brick, account->gfid);
    struct sw_record record;
    struct stat status;

    if (sw_brick_kind(coder.brick, account->gfid, &status) != SW_KIND_FILE ||
        sw_record_read(handle.path, &record) < 0)
        return false;
    struct survey survey = {scene};
    survey.mark_error = sw_mark_read(coder.brick, account->gfid, &survey.mark);
    bool has_map = survey.mark.slots > 0 || survey.mark_error < 0;
    if (!sw_is_resident(record.state) && !has_map)
        return false;

    SW_AUTO_FD fd = survey.fd = open(handle.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);
    SW_AUTO_FD map_fd = survey.map_fd =
        has_map ? open(sw_slots_path(coder.brick, account->gfid).path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    survey.modified_ns = sw_max(
        sw_sub_sat(sw_now_ns(), sw_sub_sat(sw_unix_ns(), sw_timespec_ns(status.st_mtim))), 1);
    bool was_small = account->size < SMALL_BYTES;
    account->size = (uint64_t)status.st_size;
    uint64_t count =
        account->size < SMALL_BYTES && !has_map
            ? 0
            : sw_round_up(account->size, SW_CODING_CHUNK_BYTES) / SW_CODING_CHUNK_BYTES;
    guint kept;

    count = sw_min(count, SW_MAX_CODED_CHUNKS);
    (void)locate(account, (uint32_t)count, &kept);
    g_array_set_size(account->chunks, kept);
    g_array_set_size(account->heats, kept);
    if (account->stale || was_small)
        find_chunks(&survey, account, (uint32_t)count);
    account->rest_bytes = data_bytes(fd, sw_chunk_start(count), account->size);
    account->code = count > 0 && sw_is_resident(record.state) ? class_of(scene, account->gfid).code
                                                              : (struct sw_code){0};
    for (guint i = 0; i < account->chunks->len; i++) {
        if (account->stale || chunk_at(account, i)->stale)
            survey_chunk(&survey, account, i);
    }
    return account->size > 0;
}

void
ledger_refresh(struct ledger *ledger, const struct scene *scene)
{
    GHashTableIter iterator;
    gpointer item;

    g_hash_table_iter_init(&iterator, ledger->accounts);
    while (g_hash_table_iter_next(&iterator, &item, NULL)) {
        struct account *account = item;

        if ((account->stale || account->partly_stale) && !survey_file(account, scene))
            g_hash_table_iter_remove(&iterator);
        else
            account->stale = account->partly_stale = false;
    }
}
