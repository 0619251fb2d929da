#include "xlators/common/queries.h"

#include "lib/common/io.h"
#include "xlators/common/calls.h"

#define MAX_WAITING 256
#define SILENCE_NS (5 * SW_SECOND_NS) /* after this, the daemon counts as stuck */

struct held_query {
    struct list_head link;
    call_frame_t *frame;
    uint64_t since_ns;
    bool seen;
    struct sw_query query;
};

struct sw_queries {
    const char *prefix;
    pthread_mutex_t lock;
    struct list_head waiting;
    unsigned count;
    uint64_t last_id;
    uint64_t open_until_ns;
};

struct sw_queries *
sw_queries_create(const char *prefix)
{
    struct sw_queries *queries = calloc(1, sizeof(*queries));

    if (queries) {
        queries->prefix = prefix;
        pthread_mutex_init(&queries->lock, NULL);
        INIT_LIST_HEAD(&queries->waiting);
    }
    return queries;
}

bool
sw_query_ask(struct sw_queries *queries, call_frame_t *frame, const inode_t *inode,
             const char *name)
{
    if (strncmp(name, queries->prefix, strlen(queries->prefix)) != 0)
        return false;

    struct held_query *held_query = calloc(1, sizeof(*held_query));
    int rc = held_query ? sw_format(held_query->query.text, sizeof(held_query->query.text), "%s",
                                    name + strlen(queries->prefix))
                        : -ENOMEM;

    pthread_mutex_lock(&queries->lock);
    if (rc == 0 && sw_now_ns() >= queries->open_until_ns)
        rc = -ESRCH;
    if (rc == 0 && queries->count == MAX_WAITING)
        rc = -EAGAIN;
    if (rc == 0) {
        held_query->frame = frame;
        held_query->since_ns = sw_now_ns();
        held_query->query.id = ++queries->last_id;
        held_query->query.gfid = sw_gfid_from(inode->gfid);
        held_query->query.uid = frame->root->uid;
        list_add_tail(&held_query->link, &queries->waiting);
        queries->count++;
    }
    pthread_mutex_unlock(&queries->lock);
    if (rc < 0) {
        free(held_query);
        default_getxattr_failure_cbk(frame, -rc);
    }
    return true;
}

uint32_t
sw_queries_collect(struct sw_queries *queries, struct sw_query taken[SW_POLL_QUERIES])
{
    uint32_t count = 0;
    struct held_query *held_query;

    SW_LOCK_SCOPE(&queries->lock);
    queries->open_until_ns = sw_now_ns() + SILENCE_NS;
    list_for_each_entry (held_query, &queries->waiting, link) {
        if (!held_query->seen && count < SW_POLL_QUERIES) {
            held_query->seen = true;
            taken[count++] = held_query->query;
        }
    }
    return count;
}

/* The query with the id, or any that is older than the time. */
static struct held_query *
take(struct sw_queries *queries, uint64_t id, uint64_t before_ns)
{
    struct held_query *held_query;
    struct held_query *found = NULL;

    SW_LOCK_SCOPE(&queries->lock);
    list_for_each_entry (held_query, &queries->waiting, link) {
        if (held_query->query.id == id || held_query->since_ns < before_ns) {
            found = held_query;
            list_del(&found->link);
            queries->count--;
            break;
        }
    }
    return found;
}

void
sw_query_answer(struct sw_queries *queries, uint64_t id, const char *text, size_t length)
{
    struct held_query *held_query = take(queries, id, 0);
    if (!held_query)
        return;

    char name[XATTR_NAME_MAX + 1];
    char *copy = strndup(text, length);
    (void)sw_format(name, sizeof(name), "%s%s", queries->prefix, held_query->query.text);
    sw_reply_with_text(held_query->frame, name, copy);
    free(copy);
    free(held_query);
}

void
sw_queries_expire(struct sw_queries *queries, uint64_t before_ns)
{
    struct held_query *held_query;

    pthread_mutex_lock(&queries->lock);
    int error = sw_now_ns() < queries->open_until_ns ? EINPROGRESS : ESRCH;
    pthread_mutex_unlock(&queries->lock);
    while ((held_query = take(queries, 0, before_ns))) {
        default_getxattr_failure_cbk(held_query->frame, error);
        free(held_query);
    }
}

void
sw_queries_close(struct sw_queries *queries)
{
    pthread_mutex_lock(&queries->lock);
    queries->open_until_ns = 0;
    pthread_mutex_unlock(&queries->lock);
    sw_queries_expire(queries, UINT64_MAX);
}

void
sw_queries_dump(struct sw_queries *queries)
{
    const struct held_query *held;

    SW_LOCK_SCOPE(&queries->lock);
    list_for_each_entry (held, &queries->waiting, link)
        sw_dump_held(GF_FOP_GETXATTR, held->query.gfid, held->since_ns,
                     held->seen ? "the daemon's answer" : "the daemon's next poll");
}
