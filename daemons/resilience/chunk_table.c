#include "daemons/resilience/chunk_table.h"

#include "daemons/resilience/classes.h"
#include "lib/buffer/record.h"
#include "lib/program/foreach.h"

#include <fcntl.h>

#define LONG_AGO 1                /* on the monotonic clock: the server's boot */
#define SMALL_BYTES (16 * SW_KIB) /* no code pays below this */

static void
free_file(gpointer item)
{
    struct file_entry *file = item;

    g_array_unref(file->chunks);
    g_array_unref(file->heats);
    g_free(file);
}

void
chunk_table_init(struct chunk_table *table)
{
    *table = (struct chunk_table){
        g_hash_table_new_full(sw_gfid_key_hash, sw_gfid_key_equal, free_file, NULL)};
}

struct file_entry *
chunk_table_find(const struct chunk_table *table, struct sw_gfid gfid)
{
    return g_hash_table_lookup(table->files, &gfid);
}

static struct file_entry *
find_or_add_file(struct chunk_table *table, struct sw_gfid gfid)
{
    struct file_entry *file = chunk_table_find(table, gfid);

    if (!file) {
        file = g_new(struct file_entry, 1);
        *file = (struct file_entry){
            gfid, .stale = true, .chunks = g_array_new(FALSE, FALSE, sizeof(struct chunk)),
            .heats = g_array_new(FALSE, FALSE, sizeof(struct sw_chunk_heat))};
        g_hash_table_add(table->files, file);
    }
    return file;
}

static int
mark_stale(struct sw_gfid gfid, void *table)
{
    find_or_add_file(table, gfid)->stale = true;
    return 0;
}

void
chunk_table_scan(struct chunk_table *table)
{
    chunk_table_invalidate(table);
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++)
        (void)sw_brick_each_handle(encoder.brick, byte, mark_stale, table);
}

void
chunk_table_invalidate(struct chunk_table *table)
{
    SW_FOREACH_KEY (struct file_entry, file, table->files)
        file->stale = true;
}

static struct chunk *
chunk_at(const struct file_entry *file, guint position)
{
    return &g_array_index(file->chunks, struct chunk, position);
}

static struct sw_chunk_heat *
heat_at(const struct file_entry *file, guint position)
{
    return &g_array_index(file->heats, struct sw_chunk_heat, position);
}

/* Returns whether the file has the chunk. *position is its index, or where to insert it. */
static bool
locate(const struct file_entry *file, uint32_t number, guint *position)
{
    guint end = file->chunks->len;

    for (*position = 0; *position < end;) {
        guint middle = *position + (end - *position) / 2;

        if (chunk_at(file, middle)->number < number)
            *position = middle + 1;
        else
            end = middle;
    }
    return *position < file->chunks->len && chunk_at(file, *position)->number == number;
}

struct chunk *
chunk_table_chunk(const struct file_entry *file, uint32_t number)
{
    guint position;

    return locate(file, number, &position) ? chunk_at(file, position) : NULL;
}

/* Adds the chunk unless it is there. Returns its index. */
static guint
add_chunk(struct file_entry *file, uint32_t number)
{
    guint position;

    if (!locate(file, number, &position)) {
        g_array_insert_vals(file->chunks, position, &(struct chunk){number, .stale = true}, 1);
        g_array_insert_vals(file->heats, position, &(struct sw_chunk_heat){0}, 1);
    }
    return position;
}

void
chunk_table_note(struct chunk_table *table, const struct timed_event *timed)
{
    const struct sw_event *event = &timed->event;

    if (event->kind == SW_EVENT_METADATA)
        return;
    if (event->kind == SW_EVENT_CLASSES) {
        chunk_table_invalidate(table);
        return;
    }
    struct file_entry *file = find_or_add_file(table, event->gfid);
    if (event->kind == SW_EVENT_FILE || event->chunk >= SW_MAX_CODED_CHUNKS) {
        file->stale = true;
        return;
    }
    guint position = add_chunk(file, event->chunk);
    struct chunk *chunk = chunk_at(file, position);
    struct sw_chunk_heat *heat = heat_at(file, position);

    file->partly_stale = chunk->stale = true;
    if (event->kind == SW_EVENT_WRITE || event->kind == SW_EVENT_COPY)
        chunk->touched_ns = timed->when_ns;
    if (event->kind == SW_EVENT_COPY && heat->bursts == 0) {
        heat->written_ns = LONG_AGO;
    } else if (event->kind == SW_EVENT_WRITE) {
        sw_heat_note(heat, timed->when_ns);
        table->written_ns = timed->when_ns;
    } else if (event->kind == SW_EVENT_DEGRADED) {
        chunk->read_failed = true;
    }
}

uint64_t
chunk_table_data_bytes(int fd, uint64_t from, uint64_t to)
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
check_holders(struct chunk *chunk, const struct topology *topology, struct sw_parity_group group)
{
    chunk->absent_shards = 0;
    chunk->holder_gone = false;
    for (unsigned i = 0; i < group.code.n; i++) {
        chunk->absent_shards += !sw_membership_is_up(&topology->membership, group.holders[i]);
        chunk->holder_gone =
            chunk->holder_gone || (!sw_membership_find(&topology->membership, group.holders[i]) &&
                                   sw_membership_is_complete(&topology->membership));
    }
    chunk->misplaced =
        __builtin_popcount(sw_domains_prune_holders(topology->sites, topology->membership.count,
                                                    group.code, group.holders)) >
        chunk->absent_shards;
}

struct file_scan {
    const struct topology *topology;
    int fd;
    int map_fd;
    struct sw_map_header header;
    int header_error;
    uint64_t next_data;   /* a cache: the file has a hole from the last chunk up to here */
    uint64_t modified_ns; /* on the monotonic clock */
};

/* If that cannot be told, there may be data anywhere. */
static uint64_t
first_data(const struct file_scan *scan, const struct file_entry *file, uint64_t from)
{
    int64_t data = sw_next_data(scan->fd, from, file->size);

    return (uint64_t)MAX(data, 0);
}

static void
scan_chunk(struct file_scan *scan, struct file_entry *file, guint position)
{
    struct chunk *chunk = chunk_at(file, position);
    uint32_t index = chunk->number;
    uint64_t start = sw_chunk_start(index);
    struct sw_slot slot = {0};

    if (scan->next_data <= start)
        scan->next_data = first_data(scan, file, start);
    chunk->local_bytes = (uint32_t)chunk_table_data_bytes(
        scan->fd, scan->next_data, start + sw_chunk_length(file->size, index));
    chunk->slot_damaged =
        scan->header_error < 0 ||
        (index < scan->header.slots && sw_slot_read(scan->map_fd, file->gfid, index, &slot) < 0);
    chunk->coded_bytes = slot.group.length;
    chunk->code = slot.group.code;
    chunk->read_failed = chunk->read_failed && chunk->coded_bytes > 0;
    check_holders(chunk, scan->topology, slot.group);
    if (chunk->coded_bytes == 0 || chunk->local_bytes == 0)
        chunk->mixed_ns = 0;
    else if (chunk->mixed_ns == 0)
        chunk->mixed_ns = sw_now_ns();
    if (file->stale)
        chunk->retry_ns = 0;
    if (heat_at(file, position)->written_ns == 0)
        heat_at(file, position)->written_ns = scan->modified_ns;
    chunk->stale = false;
}

/* Adds each of the first `count` chunks that has data, a parity group or a damaged slot. */
static void
find_chunks(const struct file_scan *scan, struct file_entry *file, uint32_t count)
{
    uint64_t next_data = 0;

    for (uint32_t number = 0; number < count; number++) {
        struct sw_slot slot;

        if (next_data <= sw_chunk_start(number))
            next_data = first_data(scan, file, sw_chunk_start(number));
        if (number >= scan->header.slots && (number > 0 || scan->header_error == 0)) {
            if (next_data >= file->size)
                return;
            number = (uint32_t)CLAMP(next_data / SW_CODING_CHUNK_BYTES, number, count - 1);
        }
        if ((next_data < file->size && next_data < sw_chunk_start(number + 1)) ||
            scan->header_error < 0 ||
            (number < scan->header.slots &&
             (sw_slot_read(scan->map_fd, file->gfid, number, &slot) < 0 || slot.group.id != 0)))
            add_chunk(file, number);
    }
}

/* Reads the file's stale parts from the brick. Returns false if it takes no space on bricks. */
static bool
scan_file(struct file_entry *file, const struct topology *topology)
{
    struct sw_handle handle = sw_brick_handle(encoder.brick, file->gfid);
    struct sw_record record;
    struct stat status;

    if (sw_brick_kind(encoder.brick, file->gfid, &status) != SW_KIND_FILE ||
        sw_record_read(handle.path, &record) < 0)
        return false;
    struct file_scan scan = {topology};
    scan.header_error = sw_map_header_read(encoder.brick, file->gfid, &scan.header);
    bool has_map = scan.header.slots > 0 || scan.header_error < 0;
    if (!sw_is_resident(record.state) && !has_map)
        return false;

    SW_AUTO_FD fd = scan.fd = open(handle.path, O_RDONLY | O_NOATIME | O_NOFOLLOW | O_CLOEXEC);
    SW_AUTO_FD map_fd = scan.map_fd =
        has_map ? open(sw_map_path(encoder.brick, file->gfid).path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    scan.modified_ns = sw_max(
        sw_sub_sat(sw_now_ns(), sw_sub_sat(sw_unix_ns(), sw_timespec_ns(status.st_mtim))), 1);
    bool was_small = file->size < SMALL_BYTES;
    file->size = (uint64_t)status.st_size;
    uint32_t count = file->size < SMALL_BYTES && !has_map ? 0 : sw_chunk_count(file->size);
    guint kept;

    (void)locate(file, count, &kept);
    g_array_set_size(file->chunks, kept);
    g_array_set_size(file->heats, kept);
    if (file->stale || was_small)
        find_chunks(&scan, file, count);
    file->rest_bytes = chunk_table_data_bytes(fd, sw_chunk_start(count), file->size);
    file->code = count > 0 && sw_is_resident(record.state)
                     ? classes_resolve(topology, file->gfid).code
                     : (struct sw_code){0};
    for (guint i = 0; i < file->chunks->len; i++) {
        if (file->stale || chunk_at(file, i)->stale)
            scan_chunk(&scan, file, i);
    }
    return file->size > 0;
}

void
chunk_table_refresh(struct chunk_table *table, const struct topology *topology)
{
    SW_FOREACH_KEY (struct file_entry, file, table->files) {
        if ((file->stale || file->partly_stale) && !scan_file(file, topology))
            SW_FOREACH_REMOVE(file);
        else
            file->stale = file->partly_stale = false;
    }
}
