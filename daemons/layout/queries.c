/* Users' queries about a file: show, build, state and drop. Gluster has checked read access. */
#include "daemons/layout/builder.h"

#define LISTED 32 /* so that an answer fits an attribute */
#define LISTED_PATTERNS 4
#define COLUMNS 64
#define ROWS 16
#define DOTS 65536 /* the most that are plotted for one access */

static const char *const verdicts[] = {
    [VERDICT_ADVISED] = "advised",         [VERDICT_NO_GAIN] = "no gain",
    [VERDICT_IRREGULAR] = "irregular",     [VERDICT_COVERED] = "covered",
    [VERDICT_DID_NOT_PAY] = "did not pay", [VERDICT_TOO_LARGE] = "too large",
};

/* Plots offset against time. A run's blocks are assumed to be evenly spaced in time. */
static void
draw(const struct advice *advice, json_t *answer)
{
    const struct sw_access *accesses = (struct sw_access *)(void *)advice->accesses->data;
    const struct sw_access *end = accesses + advice->accesses->len;
    double size = (double)advice->status.st_size;
    char rows[ROWS][COLUMNS];
    json_t *plot = json_array();
    uint64_t first_ns = UINT64_MAX;
    uint64_t last_ns = 0;

    memset(rows, ' ', sizeof(rows));
    for (const struct sw_access *access = accesses; access < end; access++) {
        first_ns = sw_min(first_ns, access->began_ns);
        last_ns = sw_max(last_ns, access->ended_ns + 1);
    }
    for (const struct sw_access *access = accesses; access < end; access++) {
        uint64_t blocks = sw_pattern_blocks(&access->pattern);
        uint64_t dots = sw_min(sw_pattern_bytes(&access->pattern) / SW_PAGE_BYTES + blocks, DOTS);

        for (uint64_t dot = 0; dot < dots; dot++) {
            double share = (double)dot / (double)dots;
            uint64_t block = (uint64_t)(share * (double)blocks);
            double offset =
                (double)sw_pattern_block(&access->pattern, block) +
                (share * (double)blocks - (double)block) * (double)access->pattern.length;
            double ns = (double)(access->began_ns - first_ns) +
                        share * (double)(access->ended_ns - access->began_ns);

            if (offset < size)
                rows[(size_t)(offset / size * ROWS)]
                    [sw_min((uint64_t)(ns / (double)(last_ns - first_ns) * COLUMNS), COLUMNS - 1)] =
                        access->served ? 'o' : '*';
        }
    }
    for (size_t row = ROWS; last_ns > 0 && row-- > 0;)
        json_array_append_new(plot, json_stringn(rows[row], COLUMNS));
    json_object_set_new(answer, "plot", plot);
    json_object_set_new(answer, "plot_seconds",
                        json_real(sw_seconds(sw_sub_sat(last_ns, first_ns))));
}

static void
add_prediction(json_t *object, const struct sw_replica_header *header, uint64_t bytes)
{
    json_object_update_new(
        object,
        json_pack("{sI si sf sf}", "replica_bytes", (json_int_t)bytes, "parts", (int)header->parts,
                  "predicted_before_seconds", sw_seconds(header->predicted_before_ns),
                  "predicted_after_seconds", sw_seconds(header->predicted_after_ns)));
}

static json_t *
describe_reader(const struct reader *reader)
{
    json_t *patterns = json_array();

    for (guint i = 0; i < MIN(reader->patterns->len, LISTED_PATTERNS); i++)
        json_array_append_new(
            patterns,
            json_string(
                sw_pattern_text(&g_array_index(reader->patterns, struct sw_pattern, i)).text));
    json_t *object = json_pack("{si sb sb si so si ss}", "pid", (int)reader->origin.pid, "mpi",
                               reader->origin.is_mpi, "collective", reader->origin.group != 0,
                               "set", (int)reader->set, "patterns", patterns, "pattern_count",
                               (int)reader->patterns->len, "verdict", verdicts[reader->verdict]);
    if (reader->replica.header.predicted_after_ns > 0)
        add_prediction(object, &reader->replica.header, sw_replica_footprint(&reader->replica));
    return object;
}

static json_t *
describe_replica(const struct sw_replica_state *state)
{
    double gain = expiry_measured_gain(state);
    json_t *object = json_pack("{sI so}", "served_bytes", (json_int_t)state->served_bytes,
                               "measured_gain", gain > 0 ? json_real(gain) : json_null());

    add_prediction(object, &state->header, state->footprint_bytes);
    return object;
}

static int
show(struct sw_gfid gfid, json_t *answer)
{
    g_auto(advice_t) advice = {0};
    int rc = advice_make(gfid, &advice);
    if (rc < 0)
        return rc;

    json_t *readers = json_array();
    json_t *replicas = json_array();
    for (guint i = 0; i < MIN(advice.readers->len, LISTED); i++)
        json_array_append_new(readers, describe_reader(advice.readers->pdata[i]));
    for (guint i = 0; i < MIN(advice.replicas->len, LISTED); i++)
        json_array_append_new(replicas, describe_replica(&g_array_index(
                                            advice.replicas, struct sw_replica_state, i)));
    draw(&advice, answer);

    LOCK_SCOPE(&builder.lock);
    return json_object_update_new(
        answer, json_pack("{sI so si so si si sb}", "size_bytes", (json_int_t)advice.status.st_size,
                          "readings", readers, "reading_count", (int)advice.readers->len,
                          "replicas", replicas, "replica_count", (int)advice.replicas->len,
                          "unpaid_count", (int)g_hash_table_size(builder_file(gfid)->unpaid),
                          "calibrated", builder.is_calibrated));
}

static const char *
explain(int rc)
{
    switch (-rc) {
    case EDQUOT:
        return "its replicas do not all fit the brick's budget: see `spillway enable "
               "--layout-budget`";
    case ENOSPC:
        return "its brick is too full for its replicas";
    case ECANCELED:
        return "it was changed meanwhile: try again";
    case EEXIST:
        return "the volume has a " SW_PARTS_DIRECTORY " that is not root's directory: remove it";
    case EPERM:
        return "only its owner and root can do that";
    default:
        return g_strerror(-rc);
    }
}

static int
follow_build(struct sw_gfid gfid, bool begin, json_t *answer)
{
    LOCK_SCOPE(&builder.lock);
    struct file_state *file = builder_file(gfid);

    if (begin) {
        file->built = 0;
        file->requested = true;
    }
    bool busy = file->requested || file->building;
    json_object_update_new(answer,
                           json_pack("{sb sI}", "busy", busy, "built", (json_int_t)file->built));
    return busy ? 0 : file->error;
}

static int
drop(const struct sw_query *query)
{
    struct stat status;

    if (sw_brick_kind(builder.brick, query->gfid, &status) != SW_KIND_FILE)
        return -ENOENT;
    if (query->uid != 0 && query->uid != status.st_uid)
        return -EPERM;
    int rc = translator_call(SW_LAYOUT_DROP, query->gfid, 0, NULL);
    LOCK_SCOPE(&builder.lock);
    g_hash_table_remove_all(builder_file(query->gfid)->unpaid);
    return rc;
}

json_t *
queries_answer(const struct sw_query *query)
{
    json_t *answer = json_object();
    bool begins = strcmp(query->text, "build") == 0;
    int rc = -EOPNOTSUPP;

    if (strcmp(query->text, "show") == 0)
        rc = show(query->gfid, answer);
    else if (begins || strcmp(query->text, "state") == 0)
        rc = follow_build(query->gfid, begins, answer);
    else if (strcmp(query->text, "drop") == 0)
        rc = drop(query);
    if (rc < 0)
        json_object_set_new(answer, "error", json_string(explain(rc)));
    return answer;
}
