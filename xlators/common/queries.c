#include "xlators/common/queries.h"

#include "lib/common/io.h"
#include "xlators/common/calls.h"

#define MAX_WAITING 256
#define SILENCE_NS (5 * SW_SECOND_NS) /* after this, the daemon counts as stuck */

struct question {
    struct list_head link;
    call_frame_t *frame;
    uint64_t asked_ns;
    bool seen;
    struct sw_query asked;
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

    struct question *question = calloc(1, sizeof(*question));
    int rc = question ? sw_format(question->asked.text, sizeof(question->asked.text), "%s",
                                  name + strlen(queries->prefix))
                      : -ENOMEM;

    pthread_mutex_lock(&queries->lock);
    if (rc == 0 && sw_now_ns() >= queries->open_until_ns)
        rc = -ESRCH;
    if (rc == 0 && queries->count == MAX_WAITING)
        rc = -EAGAIN;
    if (rc == 0) {
        question->frame = frame;
        question->asked_ns = sw_now_ns();
        question->asked.id = ++queries->last_id;
        question->asked.gfid = sw_gfid_from(inode->gfid);
        question->asked.uid = frame->root->uid;
        list_add_tail(&question->link, &queries->waiting);
        queries->count++;
    }
    pthread_mutex_unlock(&queries->lock);
    if (rc < 0) {
        free(question);
        default_getxattr_failure_cbk(frame, -rc);
    }
    return true;
}

uint32_t
sw_queries_collect(struct sw_queries *queries, struct sw_query taken[SW_POLL_QUERIES])
{
    uint32_t count = 0;
    struct question *question;

    pthread_mutex_lock(&queries->lock);
    queries->open_until_ns = sw_now_ns() + SILENCE_NS;
    list_for_each_entry (question, &queries->waiting, link) {
        if (!question->seen && count < SW_POLL_QUERIES) {
            question->seen = true;
            taken[count++] = question->asked;
        }
    }
    pthread_mutex_unlock(&queries->lock);
    return count;
}

/* The question with the id, or any that is older than the time. */
static struct question *
take(struct sw_queries *queries, uint64_t id, uint64_t before_ns)
{
    struct question *question;
    struct question *found = NULL;

    pthread_mutex_lock(&queries->lock);
    list_for_each_entry (question, &queries->waiting, link) {
        if (question->asked.id == id || question->asked_ns < before_ns) {
            found = question;
            list_del(&found->link);
            queries->count--;
            break;
        }
    }
    pthread_mutex_unlock(&queries->lock);
    return found;
}

void
sw_query_answer(struct sw_queries *queries, uint64_t id, const char *text, size_t length)
{
    struct question *question = take(queries, id, 0);
    if (!question)
        return;

    char name[XATTR_NAME_MAX + 1];
    char *copy = strndup(text, length);
    (void)sw_format(name, sizeof(name), "%s%s", queries->prefix, question->asked.text);
    sw_reply_with_text(question->frame, name, copy);
    free(copy);
    free(question);
}

void
sw_queries_expire(struct sw_queries *queries, uint64_t before_ns)
{
    struct question *question;

    while ((question = take(queries, 0, before_ns))) {
        default_getxattr_failure_cbk(question->frame, ESRCH);
        free(question);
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
