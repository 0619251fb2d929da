#include "daemons/layout/analysis.h"

#include "lib/common/hash.h"
#include "lib/common/io.h"
#include "lib/layout/mpiio_hint.h"

#define CALL_GAP_NS (10 * SW_SECOND_NS)
#define BUCKET_NS SW_SECOND_NS
#define OVERTAKING 8     /* how far back a part of a read may find the rest */
#define REGULAR_BLOCKS 4 /* in a pattern, on average */
#define SEEK_SHARE 4     /* a block is short if it transfers in less than this many seeks' time */
#define WORTHWHILE 0.8
#define SIEVE_BYTES (4 * SW_MIB) /* ROMIO reads this much at once, gaps and all */
#define MAX_READINGS 4096

#define PATTERN(array, i) (&g_array_index(array, struct sw_pattern, i))

struct analyst {
    const struct outlook *outlook;
    GHashTable *taken; /* hashes of blocks, and of MPI-IO's patterns, that a later reader has */
    uint64_t blocks_left;
};

static void
free_reading(gpointer item)
{
    struct reading *reading = item;

    g_array_unref(reading->patterns);
    g_free(reading->replica.patterns);
    g_free(reading);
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
                     (guint)sw_patterns_fold(PATTERN(blocks, 0), blocks->len, SW_PAGE_BYTES));
}

static void
add_block(GArray *blocks, struct sw_pattern block)
{
    for (guint i = blocks->len; i > 0 && i + OVERTAKING > blocks->len; i--) {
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

static bool
take(struct analyst *analyst, const struct sw_pattern *pattern)
{
    return g_hash_table_add(analyst->taken,
                            GSIZE_TO_POINTER(sw_hash(0, pattern, sizeof(*pattern))));
}

static void
propose(struct reading *reading, GArray *patterns, uint64_t missed_bytes, uint64_t missed_ns)
{
    struct sw_replica_header *header = &reading->replica.header;

    header->patterns = patterns->len;
    reading->replica.patterns = (struct sw_pattern *)(void *)g_array_free(patterns, FALSE);
    header->baseline_bytes = sw_min(missed_bytes, sw_replica_data_bytes(&reading->replica));
    header->baseline_ns =
        missed_bytes
            ? (uint64_t)((double)missed_ns * (double)header->baseline_bytes / (double)missed_bytes)
            : 0;
    reading->verdict = header->patterns > SW_REPLICA_MAX_PATTERNS ||
                               sw_replica_data_bytes(&reading->replica) > SW_REPLICA_MAX_BYTES
                           ? VERDICT_TOO_LARGE
                           : VERDICT_ADVISED;
}

static void
study_call(struct analyst *analyst, struct reading *reading, const struct sw_access *call)
{
    g_array_append_val(reading->patterns, call->pattern);
    if (sw_lookup_pattern(analyst->outlook->existing, &call->pattern) ||
        !take(analyst, &call->pattern)) {
        reading->verdict = VERDICT_COVERED;
    } else if (sw_pattern_end(&call->pattern) <= analyst->outlook->file_bytes) {
        reading->replica.header.parts = 1;
        propose(reading, g_array_copy(reading->patterns),
                call->served ? 0 : sw_pattern_bytes(&call->pattern), call->took_ns);
    }
}

static void
study_process(struct analyst *analyst, struct reading *reading, const struct sw_access *runs,
              size_t count)
{
    const struct outlook *outlook = analyst->outlook;
    g_autoptr(GArray) wanted = new_patterns();
    uint64_t missed_bytes = 0;
    uint64_t missed_ns = 0;
    guint short_blocks = 0;

    for (const struct sw_access *run = runs; run < runs + count; run++) {
        uint64_t blocks = sw_min(sw_pattern_blocks(&run->pattern), analyst->blocks_left);

        analyst->blocks_left -= blocks;
        for (uint64_t i = 0; i < blocks; i++)
            add_block(reading->patterns,
                      (struct sw_pattern){sw_pattern_block(&run->pattern, i), run->pattern.length});
        if (!run->served && is_short(&outlook->costs, run->pattern.length)) {
            missed_bytes += sw_pattern_bytes(&run->pattern);
            missed_ns += run->took_ns;
        }
    }
    for (guint i = 0; i < reading->patterns->len; i++) {
        const struct sw_pattern *block = PATTERN(reading->patterns, i);

        if (!is_short(&outlook->costs, block->length) || block->offset >= outlook->file_bytes)
            continue;
        short_blocks++;
        if (!sw_lookup_range(outlook->existing, block->offset, block->length).owner &&
            take(analyst, block))
            g_array_append_vals(wanted, block, 1);
    }

    guint blocks = wanted->len;
    fold(reading->patterns);
    fold(wanted);
    if (blocks < SW_LEAST_BLOCKS)
        reading->verdict = short_blocks < SW_LEAST_BLOCKS ? VERDICT_NO_GAIN : VERDICT_COVERED;
    else if (blocks < REGULAR_BLOCKS * wanted->len)
        reading->verdict = VERDICT_IRREGULAR;
    else
        propose(reading, g_steal_pointer(&wanted), missed_bytes, missed_ns);
}

static int
by_time(gconstpointer a, gconstpointer b)
{
    return sw_order((*(struct reading *const *)a)->whole.began_ns,
                    (*(struct reading *const *)b)->whole.began_ns);
}

/* Readings that share a bucket of time are one set, and so are those of a collective call. A later
 * run may give its calls the same numbers, so one that follows after a pause is another call. */
static unsigned
form_sets(GPtrArray *readings)
{
    g_autoptr(GHashTable) calls = g_hash_table_new(g_int64_hash, g_int64_equal);
    uint64_t last_bucket = 0;
    unsigned sets = 0;

    g_ptr_array_sort(readings, by_time);
    for (guint i = 0; i < readings->len; i++) {
        struct reading *reading = readings->pdata[i];
        const struct reading *fellow =
            reading->whole.group ? g_hash_table_lookup(calls, &reading->whole.group) : NULL;

        if (fellow && reading->whole.began_ns > fellow->whole.ended_ns + CALL_GAP_NS)
            fellow = NULL;
        sets += sets == 0 || (!fellow && reading->whole.began_ns / BUCKET_NS > last_bucket);
        reading->set = fellow ? fellow->set : sets - 1;
        last_bucket = sw_max(last_bucket, reading->whole.ended_ns / BUCKET_NS);
        g_hash_table_insert(calls, &reading->whole.group, reading);
    }
    return sets;
}

/* The coarse model says over how many servers each MPI-IO reader's bytes should lie. */
static void
spread(const GPtrArray *set, const struct outlook *outlook, unsigned *next_server)
{
    g_autoptr(GHashTable) nodes = g_hash_table_new(g_int64_hash, g_int64_equal);
    struct sw_crowd crowd = {.servers = outlook->servers, .buffer_bytes = SW_REPLICA_WINDOW_BYTES};

    for (guint i = 0; i < set->len; i++) {
        struct reading *reading = set->pdata[i];

        if (reading->whole.is_mpi) {
            crowd.bytes += sw_replica_data_bytes(&reading->replica);
            crowd.readers++;
            crowd.nodes += (unsigned)g_hash_table_add(nodes, &reading->whole.node);
        }
    }
    unsigned best = crowd.readers ? sw_best_spread(&outlook->costs, &crowd) : 0;
    for (guint i = 0; i < set->len; i++) {
        struct reading *reading = set->pdata[i];

        if (reading->whole.is_mpi) {
            reading->replica.header.parts =
                MIN(sw_own_spread(&crowd, best, sw_replica_data_bytes(&reading->replica)),
                    SW_MAX_PARTS);
            reading->first_server = *next_server;
            *next_server = (*next_server + reading->replica.header.parts) % outlook->servers;
        }
    }
}

static struct sw_demand
load_as_it_is(const struct reading *reading)
{
    struct sw_demand load = {reading->whole.node};

    for (size_t i = 0; i < reading->replica.header.patterns; i++)
        sw_demand_add(&load, &reading->replica.patterns[i],
                      reading->whole.is_mpi ? SIEVE_BYTES : 0);
    return load;
}

/* A POSIX reader goes on making the same requests, of the same server. */
static void
add_loads_with_replica(GArray *loads, const struct reading *reading, struct sw_demand before,
                       unsigned servers)
{
    unsigned parts = MAX(reading->replica.header.parts, 1);

    for (unsigned part = 0; part < parts; part++) {
        struct sw_demand load = {reading->whole.node, (reading->first_server + part) % servers};

        sw_demand_add(
            &load,
            &(struct sw_pattern){0, sw_max(sw_replica_data_bytes(&reading->replica) / parts, 1)},
            0);
        load.requests = reading->whole.is_mpi ? load.requests : before.requests;
        g_array_append_val(loads, load);
    }
}

static uint64_t
predict_ns(const struct outlook *outlook, const GArray *loads, guint first)
{
    return (uint64_t)(1e9 * sw_fine_seconds(&outlook->costs,
                                            &g_array_index(loads, struct sw_demand, first),
                                            loads->len - first));
}

/* One that was dropped gets another chance only against a file that has become much slower. */
static bool
has_failed(const struct outlook *outlook, const struct sw_replica *replica)
{
    uint64_t key = sw_replica_key(replica);
    const double *ns_per_byte = g_hash_table_lookup(outlook->failures, &key);

    return ns_per_byte && (double)replica->header.baseline_ns <=
                              2 * *ns_per_byte * (double)replica->header.baseline_bytes;
}

/* Ranks that sieve the same stretch of a file on one node fetch it once between them. */
static void
share_sieving(const GPtrArray *set, GArray *loads)
{
    for (guint i = 0; i < set->len; i++) {
        const struct reading *own = set->pdata[i];
        struct sw_demand *load = &g_array_index(loads, struct sw_demand, i);
        double sharers = 0;

        for (guint j = 0; own->whole.is_mpi && j < set->len; j++) {
            const struct reading *other = set->pdata[j];

            sharers +=
                other->whole.is_mpi && other->whole.node == own->whole.node &&
                sw_pattern_start(other->replica.patterns) < sw_pattern_end(own->replica.patterns) &&
                sw_pattern_start(own->replica.patterns) < sw_pattern_end(other->replica.patterns);
        }
        if (sharers > 1 && load->bytes > (double)sw_replica_data_bytes(&own->replica) * sharers)
            *load = (struct sw_demand){load->node, 0, load->requests / sharers,
                                       load->seeks / sharers, load->bytes / sharers};
    }
}

static void
judge(const GPtrArray *set, const struct outlook *outlook)
{
    g_autoptr(GArray) before = g_array_new(FALSE, FALSE, sizeof(struct sw_demand));
    g_autoptr(GArray) after = g_array_new(FALSE, FALSE, sizeof(struct sw_demand));

    for (guint i = 0; i < set->len; i++)
        g_array_append_vals(before, (struct sw_demand[]){load_as_it_is(set->pdata[i])}, 1);
    share_sieving(set, before);
    for (guint i = 0; i < set->len; i++) {
        struct reading *reading = set->pdata[i];
        struct sw_demand own = g_array_index(before, struct sw_demand, i);
        uint64_t own_ns = (uint64_t)(1e9 * sw_fine_seconds(&outlook->costs, &own, 1));
        guint first = after->len;

        add_loads_with_replica(after, reading, own, outlook->servers);
        uint64_t new_ns = predict_ns(outlook, after, first);
        reading->replica.header.predicted_saving_ns = sw_sub_sat(own_ns, new_ns);
        if ((double)new_ns > WORTHWHILE * (double)own_ns)
            reading->verdict = VERDICT_NO_GAIN;
        else if (has_failed(outlook, &reading->replica))
            reading->verdict = VERDICT_DID_NOT_PAY;
        if (reading->verdict != VERDICT_ADVISED)
            g_array_append_val(g_array_set_size(after, first), own);
    }

    uint64_t before_ns = predict_ns(outlook, before, 0);
    uint64_t after_ns = predict_ns(outlook, after, 0);
    for (guint i = 0; i < set->len; i++) {
        struct sw_replica_header *header = &((struct reading *)set->pdata[i])->replica.header;

        header->file_bytes = outlook->file_bytes;
        header->predicted_before_ns = before_ns;
        header->predicted_after_ns = after_ns;
    }
}

double
replica_worth(const struct sw_replica_header *header, uint64_t footprint_bytes)
{
    return (double)header->predicted_saving_ns / (double)footprint_bytes;
}

static double
worth(const struct reading *reading)
{
    return reading->verdict != VERDICT_ADVISED
               ? -1
               : replica_worth(&reading->replica.header, sw_replica_footprint(&reading->replica));
}

static int
by_worth(gconstpointer a, gconstpointer b)
{
    return sw_order_real(worth(*(struct reading *const *)b), worth(*(struct reading *const *)a));
}

static bool
is_same_reading(const struct sw_access *a, const struct sw_access *b)
{
    return !a->is_mpi && !b->is_mpi && a->node == b->node && a->pid == b->pid;
}

GPtrArray *
analyse(const struct sw_access *accesses, size_t count, const struct outlook *outlook)
{
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    struct analyst analyst = {outlook, taken, SW_PATTERN_MAX_BLOCKS};
    GPtrArray *readings = g_ptr_array_new_with_free_func(free_reading);
    unsigned next_server = 0;

    for (size_t first = 0, end; first < count && readings->len < MAX_READINGS; first = end) {
        struct reading *reading = g_new(struct reading, 1);

        *reading = (struct reading){accesses[first], new_patterns(), .verdict = VERDICT_NO_GAIN};
        for (end = first + 1; end < count && is_same_reading(&accesses[first], &accesses[end]);
             end++)
            reading->whole.ended_ns = sw_max(reading->whole.ended_ns, accesses[end].ended_ns);
        if (reading->whole.is_mpi)
            study_call(&analyst, reading, &accesses[first]);
        else
            study_process(&analyst, reading, &accesses[first], end - first);
        g_ptr_array_add(readings, reading);
    }
    for (unsigned number = 0, sets = form_sets(readings); number < sets; number++) {
        g_autoptr(GPtrArray) set = g_ptr_array_new();

        for (guint i = 0; i < readings->len; i++) {
            struct reading *reading = readings->pdata[i];

            if (reading->set == number && reading->verdict == VERDICT_ADVISED)
                g_ptr_array_add(set, reading);
        }
        if (set->len > 0) {
            spread(set, outlook, &next_server);
            judge(set, outlook);
        }
    }
    g_ptr_array_sort(readings, by_worth);
    return readings;
}
