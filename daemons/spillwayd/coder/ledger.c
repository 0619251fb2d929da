#include "daemons/spillwayd/coder/ledger.h"

#include "daemons/spillwayd/coder/classes.h"

#include <fcntl.h>

#define LONG_AGO 1                /* the start of the server */
#define SMALL_BYTES (16 * SW_KIB) /* no code pays below this */

static void
free_account(gpointer item)
{
    struct account *account = item;

    g_free(account->chunks);
    g_free(account->heats);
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
        *account = (struct account){gfid, .stale = true};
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

static void
resize(struct account *account, uint32_t count)
{
    account->chunks = g_renew(struct chunk, account->chunks, count);
    account->heats = g_renew(struct sw_writes, account->heats, count);
    for (uint32_t i = account->count; i < count; i++) {
        account->chunks[i] = (struct chunk){.stale = true};
        account->heats[i] = (struct sw_writes){0};
    }
    account->count = count;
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
    if (event->chunk >= account->count)
        resize(account, event->chunk + 1);
    account->partly_stale = account->chunks[event->chunk].stale = true;
    if (event->kind == SW_EVENT_WRITE || event->kind == SW_EVENT_COPY)
        account->chunks[event->chunk].touched_ns = timed->when_ns;
    if (event->kind == SW_EVENT_COPY && account->heats[event->chunk].references == 0) {
        account->heats[event->chunk] = sw_heat_since(LONG_AGO);
    } else if (event->kind == SW_EVENT_WRITE) {
        sw_heat_note(&account->heats[event->chunk], timed->when_ns);
        ledger->written_ns = timed->when_ns;
    } else if (event->kind == SW_EVENT_DEGRADED) {
        account->chunks[event->chunk].missed = true;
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
    for (unsigned i = 0; i < stripe.code.n; i++)
        chunk->absent += !sw_roster_is_up(&scene->roster, stripe.holders[i]);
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
survey_chunk(struct survey *survey, struct account *account, uint32_t index)
{
    struct chunk *chunk = &account->chunks[index];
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
    if (account->heats[index].written_ns == 0)
        account->heats[index] = sw_heat_since(survey->modified_ns);
    chunk->stale = false;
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
    survey.modified_ns =
        sw_max(sw_less(sw_now_ns(), sw_less(sw_unix_ns(), sw_timespec_ns(status.st_mtim))), 1);
    account->size = (uint64_t)status.st_size;
    uint64_t count =
        account->size < SMALL_BYTES && !has_map
            ? 0
            : sw_round_up(account->size, SW_CODING_CHUNK_BYTES) / SW_CODING_CHUNK_BYTES;
    resize(account, (uint32_t)sw_min(count, SW_MAX_CODED_CHUNKS));
    account->rest_bytes = data_bytes(fd, sw_chunk_start(account->count), account->size);
    account->code = count > 0 && sw_is_resident(record.state) ? class_of(scene, account->gfid).code
                                                              : (struct sw_code){0};
    for (uint32_t i = 0; i < account->count; i++) {
        if (account->stale || account->chunks[i].stale)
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
