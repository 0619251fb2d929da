#include "daemons/layout/analysis.h"

#include "lib/common/hash.h"
#include "lib/common/io.h"
#include "lib/program/foreach.h"

#define CALL_GAP_NS (10 * SW_SECOND_NS)
#define BUCKET_NS SW_SECOND_NS
#define REORDER_WINDOW 8   /* how many blocks apart the requests of one large read may arrive */
#define REGULAR_BLOCKS 4   /* the least in a pattern, on average, for reads to be regular */
#define SEEK_SHARE 4       /* a block is short if it transfers in less than this many seeks' time */
#define MAX_TIME_RATIO 0.8 /* with a replica to without, for it to be advised */
#define SIEVE_BYTES (4 * SW_MIB) /* ROMIO reads this much at once, gaps and all */
#define MAX_READERS 4096

#define PATTERN(array, i) (&g_array_index(array, struct sw_pattern, i))

struct analysis {
    const struct analysis_input *input;
    GHashTable *claimed; /* hashes of the blocks and hinted patterns in a proposed replica */
    uint64_t blocks_left;
};

static void
free_reader(gpointer item)
{
    struct reader *reader = item;

    g_array_unref(reader->patterns);
    g_free(reader->replica.patterns);
    g_free(reader);
}

static GArray *
new_patterns(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct sw_pattern));
}

static void
fold(GArray *blocks)
{
    g_array_set_size(blocks,
                     (guint)sw_pattern_fold(PATTERN(blocks, 0), blocks->len, SW_PAGE_BYTES));
}

static void
add_block(GArray *blocks, struct sw_pattern block)
{
    for (guint i = blocks->len; i > 0 && i + REORDER_WINDOW > blocks->len; i--) {
        struct sw_pattern *earlier = PATTERN(blocks, i - 1);
        bool follows = block.offset == earlier->offset + earlier->length;

        /* Short blocks that happen to touch are neighbouring columns, and keep their order. */
        if ((follows || block.offset + block.length == earlier->offset) &&
            sw_max(block.length, earlier->length) >= SW_REQUEST_BYTES) {
            *earlier = (struct sw_pattern){sw_min(block.offset, earlier->offset),
                                           earlier->length + block.length};
            return;
        }
    }
    g_array_append_val(blocks, block);
}

static bool
is_short(const struct sw_costs *costs, uint64_t length)
{
    return (double)length <
           SEEK_SHARE * sw_seconds(costs->storage_ns) * (double)costs->storage_bytes_per_second;
}

/* False if an earlier proposal already has the pattern. */
static bool
claim(struct analysis *analysis, const struct sw_pattern *pattern)
{
    return g_hash_table_add(analysis->claimed,
                            GSIZE_TO_POINTER(sw_hash(0, pattern, sizeof(*pattern))));
}

static void
propose(struct reader *reader, GArray *patterns, uint64_t missed_bytes, uint64_t missed_ns)
{
    struct sw_replica_header *header = &reader->replica.header;

    header->patterns = patterns->len;
    reader->replica.patterns = (struct sw_pattern *)(void *)g_array_free(patterns, FALSE);
    header->baseline_bytes = sw_min(missed_bytes, sw_replica_data_bytes(&reader->replica));
    header->baseline_ns =
        missed_bytes
            ? (uint64_t)((double)missed_ns * (double)header->baseline_bytes / (double)missed_bytes)
            : 0;
    reader->verdict = header->patterns > SW_REPLICA_MAX_PATTERNS ||
                              sw_replica_data_bytes(&reader->replica) > SW_REPLICA_MAX_BYTES
                          ? VERDICT_TOO_LARGE
                          : VERDICT_ADVISED;
}

static void
analyse_hint(struct analysis *analysis, struct reader *reader, const struct sw_access *call)
{
    g_array_append_val(reader->patterns, call->pattern);
    if (sw_replica_index_find_parts(analysis->input->existing, &call->pattern) ||
        !claim(analysis, &call->pattern)) {
        reader->verdict = VERDICT_COVERED;
    } else if (sw_pattern_end(&call->pattern) <= analysis->input->file_bytes) {
        reader->replica.header.parts = 1;
        propose(reader, g_array_copy(reader->patterns),
                call->served ? 0 : sw_pattern_bytes(&call->pattern), call->took_ns);
    }
}

static void
analyse_process(struct analysis *analysis, struct reader *reader, const struct sw_access *runs,
                size_t count)
{
    const struct analysis_input *input = analysis->input;
    g_autoptr(GArray) wanted = new_patterns();
    uint64_t missed_bytes = 0;
    uint64_t missed_ns = 0;
    guint short_blocks = 0;

    for (const struct sw_access *run = runs; run < runs + count; run++) {
        uint64_t blocks = sw_min(sw_pattern_blocks(&run->pattern), analysis->blocks_left);

        analysis->blocks_left -= blocks;
        for (uint64_t i = 0; i < blocks; i++)
            add_block(reader->patterns,
                      (struct sw_pattern){sw_pattern_block(&run->pattern, i), run->pattern.length});
        if (!run->served && is_short(&input->costs, run->pattern.length)) {
            missed_bytes += sw_pattern_bytes(&run->pattern);
            missed_ns += run->took_ns;
        }
    }
    for (guint i = 0; i < reader->patterns->len; i++) {
        const struct sw_pattern *block = PATTERN(reader->patterns, i);

        if (!is_short(&input->costs, block->length) || block->offset >= input->file_bytes)
            continue;
        short_blocks++;
        if (!sw_replica_index_find(input->existing, block->offset, block->length).owner &&
            claim(analysis, block))
            g_array_append_vals(wanted, block, 1);
    }

    guint blocks = wanted->len;
    fold(reader->patterns);
    fold(wanted);
    if (blocks < SW_PATTERN_MIN_BLOCKS)
        reader->verdict = short_blocks < SW_PATTERN_MIN_BLOCKS ? VERDICT_NO_GAIN : VERDICT_COVERED;
    else if (blocks < REGULAR_BLOCKS * wanted->len)
        reader->verdict = VERDICT_IRREGULAR;
    else
        propose(reader, g_steal_pointer(&wanted), missed_bytes, missed_ns);
}

static int
by_time(gconstpointer a, gconstpointer b)
{
    return sw_order((*(struct reader *const *)a)->origin.began_ns,
                    (*(struct reader *const *)b)->origin.began_ns);
}

/*
 * Readers that share a bucket of time are one set, and so are those of a collective call. A later
 * run may reuse a call's group number, so after a pause the same number is another call.
 */
static unsigned
form_sets(GPtrArray *readers)
{
    g_autoptr(GHashTable) calls = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t last_bucket = 0;
    unsigned sets = 0;

    g_ptr_array_sort(readers, by_time);
    SW_FOREACH_POINTER (struct reader, reader, readers) {
        const struct reader *same_call =
            reader->origin.group ? g_hash_table_lookup(calls, &reader->origin.group) : NULL;

        if (same_call && reader->origin.began_ns > same_call->origin.ended_ns + CALL_GAP_NS)
            same_call = NULL;
        sets += sets == 0 || (!same_call && reader->origin.began_ns / BUCKET_NS > last_bucket);
        reader->set = same_call ? same_call->set : sets - 1;
        last_bucket = sw_max(last_bucket, reader->origin.ended_ns / BUCKET_NS);
        g_hash_table_insert(calls, &reader->origin.group, reader);
    }
    return sets;
}

/* The coarse model says over how many servers each hinting reader's bytes should lie. */
static void
choose_parts(const GPtrArray *set, const struct analysis_input *input, unsigned *next_server)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct sw_reader_group group = {.servers = input->servers,
                                    .buffer_bytes = SW_REPLICA_WINDOW_BYTES};

    SW_FOREACH_POINTER (struct reader, reader, set) {
        if (reader->origin.is_hinted) {
            group.bytes += sw_replica_data_bytes(&reader->replica);
            group.readers++;
            group.nodes += (unsigned)g_hash_table_add(nodes, &reader->origin.node);
        }
    }
    unsigned best = group.readers ? sw_cost_best_spread(&input->costs, &group) : 0;
    SW_FOREACH_POINTER (struct reader, reader, set) {
        if (reader->origin.is_hinted) {
            reader->replica.header.parts = (unsigned)sw_min(
                sw_cost_reader_spread(&group, best, sw_replica_data_bytes(&reader->replica)),
                SW_MAX_PARTS);
            reader->first_server = *next_server;
            *next_server = (*next_server + reader->replica.header.parts) % input->servers;
        }
    }
}

/*
 * How much is fetched for a block. A hint has what the program asked for, to which the kernel adds
 * its read-ahead once a block fills a request. A trace includes that already.
 */
static uint64_t
window_for(const struct reader *reader, uint64_t length)
{
    if (reader->origin.is_mpi)
        return SIEVE_BYTES;
    return reader->origin.is_hinted && length >= SW_REQUEST_BYTES ? length + SW_REQUEST_BYTES : 0;
}

static struct sw_reader_load
load_without_replica(const struct reader *reader)
{
    struct sw_reader_load load = {reader->origin.node};

    for (size_t i = 0; i < reader->replica.header.patterns; i++)
        sw_cost_add_pattern(&load, &reader->replica.patterns[i],
                            window_for(reader, reader->replica.patterns[i].length));
    return load;
}

/* A reader that gives no hints goes on making the same requests, of the same server. */
static void
add_loads_with_replica(GArray *loads, const struct reader *reader, struct sw_reader_load before,
                       unsigned servers)
{
    unsigned parts = MAX(reader->replica.header.parts, 1);

    for (unsigned part = 0; part < parts; part++) {
        struct sw_reader_load load = {reader->origin.node, (reader->first_server + part) % servers};

        sw_cost_add_pattern(
            &load,
            &(struct sw_pattern){0, sw_max(sw_replica_data_bytes(&reader->replica) / parts, 1)}, 0);
        load.requests = reader->origin.is_hinted ? load.requests : before.requests;
        g_array_append_val(loads, load);
    }
}

static uint64_t
predict_ns(const struct analysis_input *input, const GArray *loads, guint first)
{
    return (uint64_t)(1e9 * sw_cost_fine_seconds(
                                &input->costs, &g_array_index(loads, struct sw_reader_load, first),
                                loads->len - first));
}

/* A replica that did not pay is proposed again only if the file has become much slower. */
static bool
did_not_pay(const struct analysis_input *input, const struct sw_replica *replica)
{
    uint64_t key = sw_replica_key(replica);
    const double *ns_per_byte = g_hash_table_lookup(input->unpaid, &key);

    return ns_per_byte && (double)replica->header.baseline_ns <=
                              2 * *ns_per_byte * (double)replica->header.baseline_bytes;
}

/* Ranks that sieve the same stretch of a file on one node fetch it once between them. */
static void
share_sieving(const GPtrArray *set, GArray *loads)
{
    for (guint i = 0; i < set->len; i++) {
        const struct reader *own = set->pdata[i];
        struct sw_reader_load *load = &g_array_index(loads, struct sw_reader_load, i);
        double sharers = 0;

        for (guint j = 0; own->origin.is_mpi && j < set->len; j++) {
            const struct reader *other = set->pdata[j];

            sharers +=
                other->origin.is_mpi && other->origin.node == own->origin.node &&
                sw_pattern_start(other->replica.patterns) < sw_pattern_end(own->replica.patterns) &&
                sw_pattern_start(own->replica.patterns) < sw_pattern_end(other->replica.patterns);
        }
        if (sharers > 1 && load->bytes > (double)sw_replica_data_bytes(&own->replica) * sharers)
            *load = (struct sw_reader_load){load->node, 0, load->requests / sharers,
                                            load->seeks / sharers, load->bytes / sharers};
    }
}

static void
predict_gains(const GPtrArray *set, const struct analysis_input *input)
{
    g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(struct sw_reader_load));
    g_autoptr(GArray) after = g_array_new(FALSE, FALSE, sizeof(struct sw_reader_load));

    for (guint i = 0; i < set->len; i++)
        g_array_append_vals(before, (struct sw_reader_load[]){load_without_replica(set->pdata[i])},
                            1);
    share_sieving(set, before);
    for (guint i = 0; i < set->len; i++) {
        struct reader *reader = set->pdata[i];
        struct sw_reader_load own = g_array_index(before, struct sw_reader_load, i);
        uint64_t own_ns = (uint64_t)(1e9 * sw_cost_fine_seconds(&input->costs, &own, 1));
        guint first = after->len;

        add_loads_with_replica(after, reader, own, input->servers);
        uint64_t new_ns = predict_ns(input, after, first);
        reader->replica.header.predicted_saving_ns = sw_sub_sat(own_ns, new_ns);
        if ((double)new_ns > MAX_TIME_RATIO * (double)own_ns)
            reader->verdict = VERDICT_NO_GAIN;
        else if (did_not_pay(input, &reader->replica))
            reader->verdict = VERDICT_DID_NOT_PAY;
        if (reader->verdict != VERDICT_ADVISED)
            g_array_append_val(g_array_set_size(after, first), own);
    }

    uint64_t before_ns = predict_ns(input, before, 0);
    uint64_t after_ns = predict_ns(input, after, 0);
    for (guint i = 0; i < set->len; i++) {
        struct sw_replica_header *header = &((struct reader *)set->pdata[i])->replica.header;

        header->file_bytes = input->file_bytes;
        header->predicted_before_ns = before_ns;
        header->predicted_after_ns = after_ns;
    }
}

double
analysis_saving_per_byte(const struct sw_replica_header *header, uint64_t footprint_bytes)
{
    return (double)header->predicted_saving_ns / (double)footprint_bytes;
}

static double
saving_per_byte(const struct reader *reader)
{
    return reader->verdict != VERDICT_ADVISED
               ? -1
               : analysis_saving_per_byte(&reader->replica.header,
                                          sw_replica_footprint(&reader->replica));
}

static int
by_saving_per_byte(gconstpointer a, gconstpointer b)
{
    return sw_order_real(saving_per_byte(*(struct reader *const *)b),
                         saving_per_byte(*(struct reader *const *)a));
}

static bool
is_same_reader(const struct sw_access *a, const struct sw_access *b)
{
    return !a->is_hinted && !b->is_hinted && a->node == b->node && a->pid == b->pid;
}

GPtrArray *
analysis_run(const struct sw_access *accesses, size_t count, const struct analysis_input *input)
{
    g_autoptr(GHashTable) claimed = g_hash_table_new(NULL, NULL);
    struct analysis analysis = {input, claimed, SW_PATTERN_MAX_BLOCKS};
    GPtrArray *readers = g_ptr_array_new_with_free_func(free_reader);
    unsigned next_server = 0;

    for (size_t first = 0, end; first < count && readers->len < MAX_READERS; first = end) {
        struct reader *reader = g_new(struct reader, 1);

        *reader = (struct reader){accesses[first], new_patterns(), .verdict = VERDICT_NO_GAIN};
        for (end = first + 1; end < count && is_same_reader(&accesses[first], &accesses[end]);
             end++)
            reader->origin.ended_ns = sw_max(reader->origin.ended_ns, accesses[end].ended_ns);
        if (reader->origin.is_hinted)
            analyse_hint(&analysis, reader, &accesses[first]);
        else
            analyse_process(&analysis, reader, &accesses[first], end - first);
        g_ptr_array_add(readers, reader);
    }
    for (unsigned number = 0, sets = form_sets(readers); number < sets; number++) {
        g_autoptr(GPtrArray) set = g_ptr_array_new();

        SW_FOREACH_POINTER (struct reader, reader, readers) {
            if (reader->set == number && reader->verdict == VERDICT_ADVISED)
                g_ptr_array_add(set, reader);
        }
        if (set->len > 0) {
            choose_parts(set, input, &next_server);
            predict_gains(set, input);
        }
    }
    g_ptr_array_sort(readers, by_saving_per_byte);
    return readers;
}
