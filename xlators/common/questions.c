#include "xlators/common/questions.h"

#include "lib/base/io.h"
#include "xlators/common/calls.h"

#define MAX_WAITING 256
#define SILENCE_NS (5 * SW_SECOND_NS) /* after this, the daemon counts as stuck */

struct question {
    struct list_head link;
    call_frame_t *frame;
    uint64_t asked_ns;
    bool seen;
    struct sw_question asked;
};

struct sw_questions {
    const char *prefix;
    pthread_mutex_t lock;
    struct list_head waiting;
    unsigned count;
    uint64_t last_id;
    uint64_t open_until_ns;
};

struct sw_questions *
sw_questions_create(const char *prefix)
{
    struct sw_questions *questions = calloc(1, sizeof(*questions));

    if (questions) {
        questions->prefix = prefix;
        pthread_mutex_init(&questions->lock, NULL);
        INIT_LIST_HEAD(&questions->waiting);
    }
    return questions;
}

bool
sw_question_ask(struct sw_questions *questions, call_frame_t *frame, const inode_t *inode,
                const char *name)
{
    if (strncmp(name, questions->prefix, strlen(questions->prefix)) != 0)
        return false;

    struct question *question = calloc(1, sizeof(*question));
    int rc = question ? sw_format(question->asked.text, sizeof(question->asked.text), "%s",
                                  name + strlen(questions->prefix))
                      : -ENOMEM;

    pthread_mutex_lock(&questions->lock);
    if (rc == 0 && sw_now_ns() >= questions->open_until_ns)
        rc = -ESRCH;
    if (rc == 0 && questions->count == MAX_WAITING)
        rc = -EAGAIN;
    if (rc == 0) {
        question->frame = frame;
        question->asked_ns = sw_now_ns();
        question->asked.id = ++questions->last_id;
        question->asked.gfid = sw_gfid_from(inode->gfid);
        question->asked.uid = frame->root->uid;
        list_add_tail(&question->link, &questions->waiting);
        questions->count++;
    }
    pthread_mutex_unlock(&questions->lock);
    if (rc < 0) {
        free(question);
        default_getxattr_failure_cbk(frame, -rc);
    }
    return true;
}

uint32_t
sw_questions_collect(struct sw_questions *questions, struct sw_question taken[SW_POLL_QUESTIONS])
{
    uint32_t count = 0;
    struct question *question;

    pthread_mutex_lock(&questions->lock);
    questions->open_until_ns = sw_now_ns() + SILENCE_NS;
    list_for_each_entry (question, &questions->waiting, link) {
        if (!question->seen && count < SW_POLL_QUESTIONS) {
            question->seen = true;
            taken[count++] = question->asked;
        }
    }
    pthread_mutex_unlock(&questions->lock);
    return count;
}

/* The question with the id, or any that is older than the time. */
static struct question *
take(struct sw_questions *questions, uint64_t id, uint64_t before_ns)
{
    struct question *question;
    struct question *found = NULL;

    pthread_mutex_lock(&questions->lock);
    list_for_each_entry (question, &questions->waiting, link) {
        if (question->asked.id == id || question->asked_ns < before_ns) {
            found = question;
            list_del(&found->link);
            questions->count--;
            break;
        }
    }
    pthread_mutex_unlock(&questions->lock);
    return found;
}

void
sw_question_answer(struct sw_questions *questions, uint64_t id, const char *text, size_t length)
{
    struct question *question = take(questions, id, 0);
    if (!question)
        return;

    char name[XATTR_NAME_MAX + 1];
    char *copy = strndup(text, length);
    (void)sw_format(name, sizeof(name), "%s%s", questions->prefix, question->asked.text);
    sw_reply_with_text(question->frame, name, copy);
    free(copy);
    free(question);
}

void
sw_questions_expire(struct sw_questions *questions, uint64_t before_ns)
{
    struct question *question;

    while ((question = take(questions, 0, before_ns))) {
        default_getxattr_failure_cbk(question->frame, ESRCH);
        free(question);
    }
}

void
sw_questions_close(struct sw_questions *questions)
{
    pthread_mutex_lock(&questions->lock);
    questions->open_until_ns = 0;
    pthread_mutex_unlock(&questions->lock);
    sw_questions_expire(questions, UINT64_MAX);
}
