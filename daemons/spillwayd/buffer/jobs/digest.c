#include "daemons/spillwayd/buffer/jobs/digest.h"

#include "lib/buffer/policy/job_order.h"
#include "lib/common/io.h"
#include "lib/program/rpc.h"

#define DIGEST_VERSION 1
#define GROUP_NUMBERS 9
#define MAX_AMOUNT (UINT64_C(1) << 56) /* so that sums over bricks cannot overflow */

enum {
    NUMBERED = 1,
    BACKUP = 2,
    TEMPORARY = 4,
    POINTER = 8,
};

static const struct {
    const char *name;
    size_t offset;
} members[] = {
    {"active_ns", offsetof(struct digest, active_ns)},
    {"horizon_ns", offsetof(struct digest, horizon_ns)},
    {"gap_ns", offsetof(struct digest, gap_ns)},
    {"ssd_bytes", offsetof(struct digest, ssd_bytes)},
    {"dirty_bytes", offsetof(struct digest, dirty_bytes)},
};

static int
numbered_and_newest_first(const void *first, const void *second)
{
    const struct sw_file_group *a = first;
    const struct sw_file_group *b = second;

    return sw_order(b->name.numbered, a->name.numbered) ?: sw_order(b->ended_ns, a->ended_ns);
}

void
digest_limit(struct digest *digest)
{
    if (digest->file_group_count <= DIGEST_MAX_GROUPS)
        return;
    qsort(digest->file_groups, digest->file_group_count, sizeof(*digest->file_groups),
          numbered_and_newest_first);
    const struct sw_file_group *left_out = &digest->file_groups[DIGEST_MAX_GROUPS];
    digest->horizon_ns =
        sw_max(digest->horizon_ns, left_out->name.numbered ? left_out->ended_ns : 0);
    digest->file_group_count = DIGEST_MAX_GROUPS;
}

void
digest_add_figures(struct digest *sum, const struct digest *digest)
{
    sum->active_ns = sw_max(sum->active_ns, digest->active_ns);
    sum->horizon_ns = sw_max(sum->horizon_ns, digest->horizon_ns);
    sum->gap_ns = sw_min(sum->gap_ns ?: digest->gap_ns, digest->gap_ns ?: sum->gap_ns);
    sum->ssd_bytes += digest->ssd_bytes;
    sum->dirty_bytes += digest->dirty_bytes;
    sw_hosts_merge(&sum->hosts, &digest->hosts);
    for (size_t i = 0; i < digest->burst_history.count; i++)
        sw_burst_history_add(&sum->burst_history,
                             (struct sw_burst_record){digest->burst_history.bursts[i].began_ns, 0},
                             SW_BURST_GAP_NS / 2);
}

struct digest *
digest_merge(const struct digest *first, const struct digest *second)
{
    const struct digest *parts[] = {first, second};
    struct digest sum = {first->job,
                         .file_groups = g_new(struct sw_file_group,
                                              first->file_group_count + second->file_group_count)};

    for (size_t part = 0; part < SW_COUNT(parts); part++) {
        digest_add_figures(&sum, parts[part]);
        for (size_t i = 0; i < parts[part]->file_group_count; i++)
            sum.file_groups[sum.file_group_count++] = parts[part]->file_groups[i];
    }
    sum.file_group_count = sw_file_groups_merge(sum.file_groups, sum.file_group_count, sum.gap_ns);
    digest_limit(&sum);
    return g_memdup2(&sum, sizeof(sum));
}

/* Hashes use all 64 bits, so they pass as signed numbers. */
static void
append_numbers(json_t *list, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_array_append_new(list, json_integer((json_int_t)numbers[i]));
}

char *
digest_format(const struct digest *digest)
{
    g_autofree char *hosts = g_base64_encode(digest->hosts.registers, SW_HOST_REGISTERS);
    json_t *bursts = json_array();
    json_t *file_groups = json_array();
    g_autoptr(json_t) object =
        json_pack("{si ss sI ss so so}", "version", DIGEST_VERSION, "directory",
                  sw_gfid_text(digest->job.directory).text, "owner", (json_int_t)digest->job.owner,
                  "hosts", hosts, "beats", bursts, "pieces", file_groups);

    for (size_t i = 0; i < SW_COUNT(members); i++)
        sw_json_set_count(object, members[i].name,
                          *(const uint64_t *)((const char *)digest + members[i].offset));
    for (size_t i = 0; i < digest->burst_history.count; i++) {
        const struct sw_burst_record *burst = &digest->burst_history.bursts[i];
        append_numbers(bursts, (uint64_t[]){burst->began_ns, burst->bytes}, 2);
    }
    for (size_t i = 0; i < digest->file_group_count; i++) {
        const struct sw_file_group *file_group = &digest->file_groups[i];
        const struct sw_checkpoint_name *name = &file_group->name;
        int flags = name->numbered * NUMBERED + name->backup * BACKUP +
                    name->temporary * TEMPORARY + name->pointer * POINTER;

        append_numbers(file_groups,
                       (uint64_t[]){name->series, name->label, (uint64_t)flags,
                                    file_group->began_ns, file_group->ended_ns, file_group->files,
                                    file_group->bytes, file_group->open_files,
                                    file_group->undrained_files},
                       GROUP_NUMBERS);
    }
    return json_dumps(object, JSON_COMPACT);
}

static uint64_t
number(const json_t *list, size_t index, uint64_t most)
{
    return sw_min((uint64_t)json_integer_value(json_array_get(list, index)), most);
}

static struct sw_file_group
parse_group(const json_t *list, size_t at)
{
    uint64_t flags = number(list, at + 2, UINT64_MAX);

    return (struct sw_file_group){.name = {number(list, at, UINT64_MAX),
                                           number(list, at + 1, UINT64_MAX), flags & NUMBERED,
                                           flags & BACKUP, flags & TEMPORARY, flags & POINTER},
                                  .began_ns = number(list, at + 3, INT64_MAX),
                                  .ended_ns = number(list, at + 4, INT64_MAX),
                                  .files = number(list, at + 5, MAX_AMOUNT),
                                  .bytes = number(list, at + 6, MAX_AMOUNT),
                                  .open_files = number(list, at + 7, MAX_AMOUNT),
                                  .undrained_files = number(list, at + 8, MAX_AMOUNT)};
}

struct digest *
digest_parse(const char *text)
{
    g_autoptr(json_t) object = strlen(text) > DIGEST_MAX_BYTES ? NULL : json_loads(text, 0, NULL);
    const json_t *bursts = json_object_get(object, "beats");
    const json_t *file_groups = json_object_get(object, "pieces");
    gsize length = 0;
    g_autofree guchar *hosts = g_base64_decode(sw_json_text(object, "hosts"), &length);
    struct digest digest = {.job.owner = (uint32_t)sw_json_count(object, "owner"),
                            .file_group_count = json_array_size(file_groups) / GROUP_NUMBERS};

    if (sw_json_count(object, "version") != DIGEST_VERSION || length != SW_HOST_REGISTERS ||
        digest.file_group_count > DIGEST_MAX_GROUPS ||
        !sw_gfid_parse(sw_json_text(object, "directory"), &digest.job.directory))
        return NULL;
    memcpy(digest.hosts.registers, hosts, length);
    for (size_t i = 0; i < SW_COUNT(members); i++)
        *(uint64_t *)((char *)&digest + members[i].offset) = sw_json_count(object, members[i].name);
    for (size_t i = 0; i + 1 < json_array_size(bursts); i += 2)
        sw_burst_history_add(&digest.burst_history,
                             (struct sw_burst_record){number(bursts, i, INT64_MAX),
                                                      number(bursts, i + 1, MAX_AMOUNT)},
                             0);
    digest.file_groups = g_new(struct sw_file_group, digest.file_group_count);
    for (size_t i = 0; i < digest.file_group_count; i++)
        digest.file_groups[i] = parse_group(file_groups, i * GROUP_NUMBERS);
    return g_memdup2(&digest, sizeof(digest));
}

void
digest_free(void *digest)
{
    if (digest)
        g_free(((struct digest *)digest)->file_groups);
    g_free(digest);
}
