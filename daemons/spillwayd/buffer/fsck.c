#include "daemons/spillwayd/buffer/fsck.h"

#include "daemons/spillwayd/buffer/redis_index.h"
#include "daemons/spillwayd/buffer/replay/tree.h"
#include "lib/buffer/pfs/inspect.h"
#include "lib/program/brick_paths.h"

#include <fcntl.h>

#define LISTED 1000

enum fault {
    FAULT_NONE,
    FAULT_LOST,
    FAULT_RECORD,
    FAULT_UNREADABLE,
    FAULT_COPY,
    FAULT_NAME,
    FAULT_LEAK,
    FAULT_REDIS,
    FAULT_NO_REDIS,
};

static const struct {
    const char *kind;
    const char *text;
} faults[] = {
    [FAULT_LOST] = {"lost", "its only copy, on the PFS, was removed or changed"},
    [FAULT_RECORD] = {"record", "its tier record is damaged, or of a newer Spillway"},
    [FAULT_UNREADABLE] = {"unreadable", "its PFS copy gives an I/O error"},
    [FAULT_COPY] = {"copy", "its PFS copy was removed or changed; the SSD has the bytes"},
    [FAULT_NAME] = {"name", "the PFS tree does not show it"},
    [FAULT_LEAK] = {"leak", "the PFS has a copy that it does not use"},
    [FAULT_REDIS] = {"redis", "Redis's index differs from the brick"},
    [FAULT_NO_REDIS] = {"redis", "Redis does not answer"},
};

struct finding {
    enum fault fault;
    struct sw_gfid gfid;
    uint64_t copy_id; /* of a leak */
    bool repaired;
};

struct audit {
    struct brick *brick;
    bool deep;
    const _Atomic bool *cancelled;
    int control_fd;
    struct tree tree;
    struct sw_reply reply;
    GArray *findings;
    GHashTable *journalled; /* gfids with changes that the PFS tree has yet to follow */
    uint64_t files;
    bool mended;
};

struct audit *
audit_create(struct brick *brick, bool deep, const _Atomic bool *cancelled)
{
    struct audit *audit = g_new(struct audit, 1);

    *audit = (struct audit){brick,
                            deep,
                            cancelled,
                            sw_tier_connect(brick->self.brick),
                            .tree = {.home_fd = -1, .root_fd = -1, .lock_fd = -1},
                            .findings = g_array_new(FALSE, FALSE, sizeof(struct finding)),
                            .journalled = gfid_set_new()};
    return audit;
}

void
audit_free(struct audit *audit)
{
    tree_close(&audit->tree);
    sw_close(&audit->control_fd);
    g_array_unref(audit->findings);
    g_hash_table_unref(audit->journalled);
    g_free(audit);
}

static int
ask(struct audit *audit, enum sw_op op, struct sw_gfid gfid, uint64_t copy_id)
{
    return *audit->cancelled
               ? -ECANCELED
               : sw_tier_call(audit->control_fd,
                              (struct sw_request){.op = op, .gfid = gfid, .copy_id = copy_id},
                              &audit->reply);
}

static int
note_journalled(int directory_fd, const char *name, void *gfids)
{
    char text[SW_ENTRY_TEXT_SIZE];
    struct sw_entry entry;

    if (sw_read_link(directory_fd, name, text, sizeof(text)) == 0 &&
        sw_entry_parse(text, &entry) == 0)
        gfid_set_add(gfids, entry.gfid);
    return 0;
}

static int
read_journal(struct audit *audit)
{
    SW_AUTO_FD fd = sw_brick_open_directory(audit->brick->self.brick, SW_BRICK_JOURNAL);

    g_hash_table_remove_all(audit->journalled);
    return fd < 0 ? fd : sw_each_name(fd, ".", note_journalled, audit->journalled);
}

/* These return an enum fault, or an error. */

static int
examine_file(struct audit *audit, struct sw_gfid gfid)
{
    int rc = ask(audit, SW_OP_DESCRIBE, gfid, 0);
    struct sw_file_info file = audit->reply.file;

    if (rc < 0 || file.kind == SW_KIND_GONE || file.kind == SW_KIND_OTHER)
        return rc;
    if (file.kind == SW_KIND_FILE) {
        audit->files++;
        if (file.error < 0 || file.record.state == SW_DIRTY)
            return file.error < 0 ? FAULT_RECORD : FAULT_NONE;
        rc = sw_copy_inspect(&audit->brick->self, &file, audit->deep);
        rc = rc == -ESTALE ? -EBADMSG : rc;
        if (rc == -EBADMSG && ask(audit, SW_OP_DESCRIBE, gfid, 0) == 0 &&
            audit->reply.file.generation != file.generation)
            return FAULT_NONE; /* it was written meanwhile */
        if (rc == -EBADMSG)
            return file.record.state == SW_CLEAN ? FAULT_COPY : FAULT_LOST;
        if (rc == -EIO)
            return FAULT_UNREADABLE;
        if (rc < 0 || file.record.state == SW_DIRECT)
            return rc;
    }
    rc =
        g_hash_table_contains(audit->journalled, &gfid) ? true : name_is_shown(&audit->tree, &file);
    return rc < 0 ? rc : rc ? FAULT_NONE : FAULT_NAME;
}

static int
examine_copy(struct audit *audit, struct sw_gfid gfid, uint64_t copy_id)
{
    static const char *const suffixes[] = {"", SW_SUMS_SUFFIX};
    struct stat status;
    if (g_hash_table_contains(audit->journalled, &gfid))
        return FAULT_NONE;
    int rc = ask(audit, SW_OP_USES, gfid, copy_id);

    for (size_t i = 0; rc == 0 && !audit->reply.use.used && i < SW_COUNT(suffixes); i++) {
        if (fstatat(audit->tree.home_fd,
                    sw_pfs_copy_path(&audit->brick->pfs, gfid, copy_id, suffixes[i]).text, &status,
                    AT_SYMLINK_NOFOLLOW) == 0)
            return FAULT_LEAK;
    }
    return rc;
}

static int
examine_redis(const struct audit *audit)
{
    int rc = mirror_compare(audit->brick);

    return rc == 0 ? FAULT_NONE : rc == -EBADMSG ? FAULT_REDIS : FAULT_NO_REDIS;
}

static int
note(struct audit *audit, int fault, struct sw_gfid gfid, uint64_t copy_id)
{
    if (fault > 0)
        g_array_append_vals(audit->findings, &(struct finding){(enum fault)fault, gfid, copy_id},
                            1);
    return MIN(fault, 0);
}

static int
scan_handle(struct sw_gfid gfid, void *audit)
{
    return note(audit, examine_file(audit, gfid), gfid, 0);
}

static int
scan_copy(struct sw_gfid gfid, uint64_t copy_id, void *audit)
{
    return note(audit, examine_copy(audit, gfid, copy_id), gfid, copy_id);
}

int
audit_scan(struct audit *audit)
{
    struct brick *brick = audit->brick;
    int rc = audit->control_fd < 0
                 ? audit->control_fd
                 : tree_open(&audit->tree, brick->self.brick, &brick->pfs, audit->control_fd);

    for (unsigned part = 0; rc == 0 && part <= UINT8_MAX; part++)
        rc = sw_brick_each_handle(brick->self.brick, part, scan_handle, audit);
    rc = rc < 0 ? rc : sw_pfs_each_copy(&brick->pfs, audit->tree.home_fd, scan_copy, audit);
    return rc < 0 ? rc : note(audit, examine_redis(audit), sw_root_gfid, 0);
}

int
audit_review(struct audit *audit)
{
    uint64_t files = audit->files;
    int rc = read_journal(audit);
    if (rc < 0)
        return rc;

    for (guint i = audit->findings->len; i-- > 0;) {
        struct finding *finding = &g_array_index(audit->findings, struct finding, i);
        int fault = finding->fault >= FAULT_REDIS ? examine_redis(audit)
                    : finding->fault == FAULT_LEAK
                        ? examine_copy(audit, finding->gfid, finding->copy_id)
                        : examine_file(audit, finding->gfid);
        if (fault < 0)
            return fault;
        if (fault != FAULT_NONE)
            finding->fault = (enum fault)fault;
        else if (audit->mended)
            finding->repaired = true;
        else
            g_array_remove_index_fast(audit->findings, i);
    }
    audit->files = files;
    return 0;
}

int
audit_mend(struct audit *audit, GQueue *gfids)
{
    int rc = 0;

    for (guint i = 0; rc == 0 && i < audit->findings->len; i++) {
        const struct finding *finding = &g_array_index(audit->findings, struct finding, i);

        if (finding->fault == FAULT_LOST || finding->fault == FAULT_COPY)
            g_queue_push_tail(gfids, g_memdup2(&finding->gfid, sizeof(finding->gfid)));
        else if (finding->fault == FAULT_NAME || finding->fault == FAULT_LEAK)
            rc = ask(audit, finding->fault == FAULT_NAME ? SW_OP_SHOW : SW_OP_COLLECT,
                     finding->gfid, finding->copy_id);
        else if (finding->fault == FAULT_REDIS)
            mirror_distrust(audit->brick);
    }
    audit->mended = true;
    return rc;
}

static int
gravest_first(gconstpointer a, gconstpointer b)
{
    return sw_order(((const struct finding *)a)->fault, ((const struct finding *)b)->fault);
}

json_t *
audit_report(const struct audit *audit)
{
    struct brick *brick = audit->brick;
    json_t *listed = json_array();
    uint64_t repaired = 0;
    uint64_t lost = 0;

    g_array_sort(audit->findings, gravest_first);
    for (guint i = 0; i < audit->findings->len; i++) {
        const struct finding *finding = &g_array_index(audit->findings, struct finding, i);
        bool is_lost = finding->fault == FAULT_LOST && !finding->repaired;
        g_autofree char *path = is_lost || i < LISTED
                                    ? sw_brick_printable_path(brick->self.brick, finding->gfid)
                                    : NULL;

        if (is_lost)
            g_warning("%s: %s: %s", brick->self.brick, path, faults[FAULT_LOST].text);
        if (i < LISTED)
            json_array_append_new(listed, json_pack("{ss ss ss sb}", "path", path, "kind",
                                                    faults[finding->fault].kind, "problem",
                                                    faults[finding->fault].text, "repaired",
                                                    finding->repaired));
        lost += is_lost;
        repaired += finding->repaired;
    }
    LOCK_SCOPE(&brick->lock);
    brick->lost_files = lost;
    return json_pack("{so sI sI sI sI}", "findings", listed, "checked_files",
                     (json_int_t)audit->files, "faults", (json_int_t)audit->findings->len,
                     "repaired", (json_int_t)repaired, "lost_files", (json_int_t)lost);
}
