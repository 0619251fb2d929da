/* A libFuzzer target that hands each input to every parser. What parses must survive a round trip.
 */
#include "cli/recovery/transfers.h"
#include "cli/simulator/queue.h"
#include "cli/simulator/scenario.h"
#include "cli/slurm/directives.h"
#include "daemons/spillwayd/buffer/jobs/digest.h"
#include "daemons/spillwayd/buffer/jobs/heartbeat.h"
#include "daemons/spillwayd/buffer/replay/point_report.h"
#include "lib/buffer/calibration.h"
#include "lib/buffer/journal.h"
#include "lib/buffer/pfs/assembly.h"
#include "lib/buffer/pfs/attributes.h"
#include "lib/buffer/pfs/copy.h"
#include "lib/buffer/pfs/fingerprint.h"
#include "lib/buffer/pfs/shared_copy.h"
#include "lib/buffer/record.h"
#include "lib/buffer/stripe/protocol.h"
#include "lib/common/units.h"
#include "lib/layout/hint.h"
#include "lib/layout/replica.h"
#include "lib/program/config.h"
#include "lib/program/signature.h"
#include "lib/recovery/label.h"
#include "lib/recovery/lustre/fid.h"
#include "lib/recovery/source/record.h"
#include "lib/recovery/source/rules.h"
#include "lib/recovery/source/uri.h"
#include "lib/resilience/failure_domains.h"
#include "lib/resilience/manifest.h"
#include "lib/resilience/shard.h"
#include "lib/staging/npy.h"

#include <sys/mman.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
fuzz_record(const uint8_t *data, size_t size)
{
    unsigned char bytes[SW_RECORD_MAX_SIZE];
    struct sw_record record;

    if (sw_record_decode(data, size, &record) == 0)
        g_assert(sw_record_encode(&record, bytes) == size &&
                 sw_record_decode(bytes, size, &record) == 0);
}

static void
fuzz_xattrs(const uint8_t *data, size_t size)
{
    struct sw_attributes attributes = {.xattrs = (char *)data, .length = size};

    for (struct sw_xattr xattr = {0}; sw_attributes_next(&attributes, &xattr);)
        g_assert(xattr.value + xattr.length <= attributes.xattrs + size &&
                 sw_attributes_find(&attributes, xattr.name).name);
    (void)sw_attributes_digest(&attributes);
}

static void
fuzz_entry(const char *text)
{
    char again[SW_JOURNAL_TEXT_SIZE];
    struct sw_journal_entry entry;

    if (sw_journal_entry_parse(text, &entry) == 0) {
        sw_journal_entry_format(&entry, again);
        g_assert(text[0] == '1' ? sw_journal_entry_parse(again, &entry) == 0
                                : g_ascii_strcasecmp(again, text) == 0);
    }
}

static void
fuzz_fingerprint(const char *text)
{
    char again[SW_FINGERPRINT_TEXT_SIZE];
    struct sw_fingerprint print;

    if (sw_fingerprint_parse(text, &print) == 0) {
        sw_fingerprint_format(&print, again);
        g_assert(g_ascii_strncasecmp(again + 1, text + 1, strlen(text + 1)) == 0 &&
                 sw_fingerprint_parse(again, &print) == 0);
    }
}

static void
fuzz_point_reports(const char *text)
{
    struct point_message message = {0};
    struct point_message copy = {0};
    g_autofree char *again =
        point_message_parse(text, &message) ? point_message_format(&message) : NULL;
    g_autoptr(GArray) members = point_members_parse(text);
    g_autofree char *listed = members ? point_members_format(members) : NULL;

    g_assert(!again ||
             (point_message_parse(again, &copy) && copy.reports->len == message.reports->len));
    g_assert(!listed || g_ascii_strcasecmp(listed, text) == 0);
    g_clear_pointer(&message.reports, g_array_unref);
    g_clear_pointer(&copy.reports, g_array_unref);
}

static void
fuzz_job(const char *text)
{
    char again[SW_JOB_TEXT_SIZE];
    struct sw_job job;
    struct sw_job copy;

    if (sw_job_parse(text, &job) == 0) {
        sw_job_format(&job, again);
        g_assert(sw_job_parse(again, &copy) == 0 &&
                 memcmp(&job, &copy, offsetof(struct sw_job, name)) == 0);
        g_assert(strcmp(job.name, copy.name) == 0 && strcmp(job.pattern, copy.pattern) == 0);
    }
}

static void
fuzz_stripes(const char *text)
{
    char again[SW_STRIPE_LABEL_SIZE];
    struct sw_stripe_label label;
    struct sw_window window;
    struct sw_shared_copy shared;

    if (sw_stripe_label_parse(text, &label) == 0) {
        sw_stripe_label_format(&label, again);
        g_assert(sw_stripe_label_parse(again, &label) == 0);
    }
    if (sw_window_parse(text, &window) == 0) {
        sw_window_format(&window, again);
        g_assert(sw_window_parse(again, &window) == 0 &&
                 window.origin + window.length >= window.origin);
    }
    if (sw_shared_copy_parse(text, &shared) == 0) {
        sw_shared_copy_format(&shared, again);
        g_assert(sw_shared_copy_parse(again, &shared) == 0 && shared.count <= SW_MAX_SHARERS);
    }
}

static void
fuzz_digest(const char *text)
{
    static const struct sw_version_rules rules = {.gap_ns = 10, .keep = 1};
    struct sw_version_status verdicts[DIGEST_MAX_GROUPS];
    struct digest *digest = digest_parse(text);
    bool settled;

    if (digest) {
        g_autofree char *again = digest_format(digest);
        struct digest *copy = digest_parse(again);

        g_assert(copy && copy->file_group_count == digest->file_group_count);
        g_assert(sw_classify_versions(digest->file_groups, digest->file_group_count, &rules, 1000,
                                      verdicts, &settled) == 0);
        digest_free(digest_merge(digest, copy));
        digest_free(copy);
    }
    digest_free(digest);
}

static void
fuzz_signed(const char *text)
{
    struct sw_secret secret = {0};
    struct heartbeat beats[2] = {0};

    (void)sw_secret_parse(text, &secret);
    g_autofree char *value = sw_sign(&secret, "here", text);
    g_assert(g_strcmp0(sw_verify(&secret, "here", value), text) == 0);
    g_assert(!sw_signed_text(text, &secret.server) || !sw_verify(&secret, "here", text));
    if (heartbeat_parse(text, &beats[0])) {
        g_autofree char *again = heartbeat_format(&beats[0]);
        g_assert(heartbeat_parse(again, &beats[1]) && beats[0].known_ns == beats[1].known_ns &&
                 memcmp(&beats[0].digests, &beats[1].digests, sizeof(beats->digests)) == 0);
    }
}

/* The first line is a pattern, and the rest a path. */
static void
fuzz_name(const char *text)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 2);

    g_assert(sw_checkpoint_name_of(text, "").series != 0);
    if (lines[0] && lines[1] && !sw_pattern_problem(lines[0])) {
        struct sw_checkpoint_name name = sw_checkpoint_name_of(lines[1], lines[0]);
        g_assert(name.series == 0 || name.label != 0);
    }
}

static void
fuzz_sources(const char *text)
{
    g_auto(sw_source_t) source = {0};
    g_auto(sw_source_t) copy = {0};
    g_autofree char *record =
        sw_source_parse(text, &source, NULL) ? sw_source_format(&source, NULL) : NULL;
    g_autofree char *uri = sw_uri_normalize(text, NULL);
    g_autoptr(GArray) rules = sw_rules_parse("f", text, strlen(text), NULL);
    char again[SW_LABEL_TEXT_SIZE];
    struct sw_label labels[2];

    g_assert(!record || (sw_source_parse(record, &copy, NULL) && copy.size == source.size));
    g_assert(!uri || (g_str_is_ascii(uri) && !strpbrk(uri, " \r\n")));
    g_assert(!rules || !sw_rules_match(rules, "https://example.org/a/%2e%2e%2fb"));
    if (sw_label_parse(text, &labels[0]) == 0) {
        sw_label_format(&labels[0], again);
        g_assert(sw_label_parse(again, &labels[1]) == 0 &&
                 memcmp(&labels[0], &labels[1], sizeof(*labels)) == 0);
    }
}

/* Without patterns, which would have it search this machine. */
static void
fuzz_script(const char *text)
{
    g_autofree char *plain = g_strdelimit(g_strdup(text), "*?[", '_');
    g_autoptr(GArray) transfers =
        transfers_find("f", plain, strlen(plain), (char *[]){"HOME=/h", NULL}, "/w", NULL);

    for (guint i = 0; transfers && i < transfers->len; i++) {
        const struct transfer *transfer = &g_array_index(transfers, struct transfer, i);
        g_assert(transfer->problem || (transfer->uri && transfer->destination[0] == '/'));
    }
}

static void
fuzz_directives(const uint8_t *data, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(directives_t) all = directives_parse("f", (const char *)data, size, &error);

    g_assert(all || (g_utf8_validate(error->message, -1, NULL) && !strchr(error->message, '\n')));
    for (guint i = 0; all && i < all->spaces->len; i++) {
        const struct space *space = &g_array_index(all->spaces, struct space, i);
        g_assert(space->kind == SPACE_PFS || (space->name[0] != '.' && !strchr(space->name, '/')));
    }
}

static void
fuzz_queue(const char *text)
{
    g_autoptr(GArray) runs = queue_parse("f", text, strlen(text), NULL);
    g_autoptr(GArray) trace = trace_parse("f", text, strlen(text), NULL);

    g_assert(!runs || g_array_index(runs, struct queue_scenario, 0).nodes > 0);
    g_assert(!trace || g_array_index(trace, struct trace_job, 0).runs > 0);
}

static void
fuzz_coding(const char *text)
{
    struct sw_brick_location sites[] = {{"a", "/b", .may_keep = true},
                                        {"A", "/c", .may_keep = true}};
    struct sw_shard_name name;
    struct sw_code codes[2];
    char unknown[8];

    if (sw_code_parse(text, &codes[0]) == 0) {
        g_assert(codes[0].n == 0 || sw_code_is_valid(codes[0]));
        g_assert(sw_code_parse(sw_code_text(codes[0]).text, &codes[1]) == 0 &&
                 sw_code_equal(codes[0], codes[1]));
    }
    if (sw_domains_are_valid(text)) {
        sw_domains_assign(sites, SW_COUNT(sites), text);
        g_assert(sites[0].machine == sites[1].machine);
        (void)sw_domains_are_known(text, sites, SW_COUNT(sites), unknown, sizeof(unknown));
    }
    (void)sw_shard_name_parse(text, &name);
}

static void
fuzz_arrays(const uint8_t *data, size_t size, const char *text)
{
    char cause[SW_CAUSE_SIZE];
    struct spillway_box boxes[2];
    struct sw_npy npy[2];
    uint64_t timestamp;

    if (sw_box_parse(text, NULL, &boxes[0]) == 0 && sw_box_check(&boxes[0], 8, cause) == 0)
        g_assert(sw_box_parse(sw_box_text(&boxes[0]).text, NULL, &boxes[1]) == 0 &&
                 memcmp(&boxes[0], &boxes[1], sizeof(*boxes)) == 0);
    (void)sw_piece_name_parse(text, &timestamp, &boxes[0]);
    if (!sw_npy_parse((const char *)data, size, &npy[0]) &&
        sw_box_check(&npy[0].box, 1, cause) == 0) {
        struct sw_npy_header header = sw_npy_header(npy[0].type, &npy[0].box);

        g_assert(!sw_npy_parse(header.bytes, header.length, &npy[1]) &&
                 npy[1].type == npy[0].type && sw_box_contains(&npy[1].box, &npy[0].box));
    }
}

static void
fuzz_layouts(const char *text)
{
    char name[XATTR_NAME_MAX + 1];
    struct sw_hint notes[2];
    struct sw_gfid gfid;
    uint64_t ids[2];

    if (sw_hint_parse(text, &notes[0]) == 0) {
        const struct sw_pattern *pattern = &notes[0].pattern;
        uint64_t last = sw_pattern_block(pattern, sw_pattern_blocks(pattern) - 1);

        g_assert(last >= sw_pattern_start(pattern) &&
                 last + pattern->length <= sw_pattern_end(pattern));
        g_assert(sw_hint_format(&notes[0], name) == 0 && sw_hint_parse(name, &notes[1]) == 0 &&
                 memcmp(&notes[0], &notes[1], sizeof(*notes)) == 0);
    }
    (void)sw_replica_name_parse(text, &gfid, &ids[0]);
    (void)sw_part_name_parse(text, &ids[0], &ids[1]);
}

/* A fuzzer would never guess a checksum, so these are also written by the product, from the input's
 * fields. */
static void
fuzz_sealed(int fd, const uint8_t *data, size_t size)
{
    struct sw_pattern pattern = {0};
    struct sw_replica replica = {{.patterns = 1}, &pattern};
    struct sw_slot slot = {0};
    unsigned first = 0;
    unsigned end;

    memcpy(&slot.group, data, MIN(size, sizeof(slot.group)));
    memcpy(slot.local, data, MIN(size, sizeof(slot.local)));
    if (sw_slot_write(fd, sw_root_gfid, 0, slot) == 0 &&
        sw_slot_read(fd, sw_root_gfid, 0, &slot) == 0) {
        g_assert(slot.group.id == 0 || sw_parity_group_is_valid(&slot.group));
        for (; sw_slot_next_run(&slot, &first, &end, SW_CHUNK_PAGES); first = end)
            g_assert(first < end && end <= SW_CHUNK_PAGES);
    }
    memcpy(&pattern, data, MIN(size, sizeof(pattern)));
    if (sw_replica_write(fd, &replica) == 0 && sw_replica_read(fd, &replica) == 0) {
        g_assert(sw_replica_data_bytes(&replica) <= SW_REPLICA_MAX_BYTES);
        free(replica.patterns);
    }
}

static void
fuzz_files(const uint8_t *data, size_t size)
{
    SW_AUTO_FD fd = memfd_create("input", 0);
    struct sw_replica replica;
    struct sw_slot slot;

    g_assert(sw_write_all(fd, data, size, 0) == 0);
    (void)sw_slot_read(fd, sw_root_gfid, 0, &slot);
    g_autofree void *copy = g_memdup2(data, size);
    (void)sw_manifest_validate(&(struct sw_manifest){copy, size}, sw_root_gfid);
    if (sw_replica_read(fd, &replica) == 0)
        free(replica.patterns);
    (void)sw_copy_verify(&(struct sw_copy){fd, fd, .size = size, .checked = true}, 0, size);
    if (size > 0)
        fuzz_sealed(fd, data, size);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = g_strndup(size ? (const char *)data : "", size);
    g_autofree char *shown = sw_printable(text);
    g_autoptr(GError) error = NULL;
    struct sw_config config;
    struct sw_gfid gfid;
    uint64_t value = 0;

    g_assert(g_utf8_validate(shown, -1, NULL) && !strchr(shown, '\n'));
    if (sw_config_parse(&config, "f", text, size, &error))
        g_assert(config.demoters >= 1 && config.demoters <= SW_MAX_DEMOTERS);
    else
        g_assert(g_utf8_validate(error->message, -1, NULL));
    if (sw_parse_rate(text, &value) == 0 || sw_parse_duration(text, &value) == 0)
        g_assert(value <= INT64_MAX);
    (void)sw_pfs_parse_copy_name(text, &gfid, &value);
    struct sw_gfid same;
    g_assert(!sw_fid_parse(text, &gfid) ||
             (sw_fid_parse(sw_fid_text(gfid).text, &same) && sw_gfid_equal(gfid, same)));
    fuzz_record(data, size);
    fuzz_xattrs(data, size);
    fuzz_entry(text);
    fuzz_fingerprint(text);
    fuzz_point_reports(text);
    fuzz_job(text);
    fuzz_stripes(text);
    fuzz_digest(text);
    fuzz_signed(text);
    fuzz_name(text);
    fuzz_sources(text);
    fuzz_script(text);
    fuzz_directives(data, size);
    fuzz_queue(text);
    fuzz_coding(text);
    fuzz_layouts(text);
    fuzz_files(data, size);
    fuzz_arrays(data, size, text);

    struct sw_device device;
    g_autoptr(GArray) runs = scenario_parse("f", text, strlen(text), NULL);
    g_assert(!runs || sw_device_is_valid(&g_array_index(runs, struct scenario, 0).device));
    g_assert(sw_calibration_parse(text, &device) < 0 || sw_device_is_valid(&device));
    return 0;
}
