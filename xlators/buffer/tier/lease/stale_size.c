#include "xlators/buffer/tier/lease/lease.h"

/* A process that has not come back by then has been killed. */
#define RETRY_NS (60 * SW_SECOND_NS)

bool
__tier_stale_size_awaits_open(const struct tier_file *file)
{
    return file->stale_size.refused_ns != 0 && sw_now_ns() - file->stale_size.refused_ns < RETRY_NS;
}

static pid_t *
find(struct tier_stale_size *stale, pid_t pid)
{
    for (size_t i = 0; i < SW_COUNT(stale->refused_pids); i++) {
        if (stale->refused_pids[i] == pid)
            return &stale->refused_pids[i];
    }
    return NULL;
}

static bool
has_refused(const struct tier_stale_size *stale)
{
    return mem_0filled((const char *)stale->refused_pids, sizeof(stale->refused_pids)) != 0;
}

/* Gluster's own opens, which nothing would repeat, have no positive process id. */
bool
tier_stale_size_refuses_open(struct tier_file *file, const call_frame_t *frame)
{
    struct tier_stale_size *stale = &file->stale_size;
    pid_t pid = frame->root->pid;

    if (pid <= 0)
        return false;
    SW_LOCK_SCOPE(&file->base.lock);
    bool is_stale = stale->client && stale->client == frame->root->client;
    pid_t *entry = find(stale, pid);
    if (entry) {
        *entry = 0;
        stale->client = is_stale ? NULL : stale->client;
        stale->refused_ns = has_refused(stale) ? stale->refused_ns : 0;
        return false;
    }
    if (!__tier_stale_size_awaits_open(file))
        memset(stale->refused_pids, 0, sizeof(stale->refused_pids));

    /* With no room, the lookups of those that were refused are already on their way. */
    entry = is_stale ? find(stale, 0) : NULL;
    if (entry) {
        *entry = pid;
        stale->refused_ns = sw_now_ns();
        __tier_leases_note_observer(file);
    }
    return entry != NULL;
}
