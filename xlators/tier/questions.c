#include "xlators/tier/questions.h"

#define MAX_WAITING 256
#define SILENCE_NS (5 * SW_SECOND_NS) /* after this, the daemon counts as stuck */

struct question {
    struct list_head link;
    call_frame_t *frame;
    uint64_t asked_ns;
    bool seen;
    struct sw_question asked;
};

struct tier_questions {
    pthread_mutex_t lock;
    struct list_head waiting;
    unsigned count;
    uint64_t last_id;
    uint64_t open_until_ns;
};

int
tier_questions_start(struct tier *tier)
{
    tier->questions = calloc(1, sizeof(*tier->questions));
    if (!tier->questions)
        return -ENOMEM;
    pthread_mutex_init(&tier->questions->lock, NULL);
    INIT_LIST_HEAD(&tier->questions->waiting);
    return 0;
}

void
tier_question_ask(call_frame_t *frame, const inode_t *inode, const char *name)
{
    struct tier_questions *questions = ((struct tier *)frame->this->private)->questions;
    struct question *question = calloc(1, sizeof(*question));
    int rc = question ? sw_format(question->asked.text, sizeof(question->asked.text), "%s",
                                  name + strlen(SW_ASK_PREFIX))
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
}

void
tier_questions_collect(struct tier *tier, struct sw_poll *poll)
{
    struct tier_questions *questions = tier->questions;
    struct question *question;

    poll->question_count = 0;
    pthread_mutex_lock(&questions->lock);
    questions->open_until_ns = sw_now_ns() + SILENCE_NS;
    list_for_each_entry (question, &questions->waiting, link) {
        if (!question->seen && poll->question_count < SW_POLL_QUESTIONS) {
            question->seen = true;
            poll->questions[poll->question_count++] = question->asked;
        }
    }
    pthread_mutex_unlock(&questions->lock);
}

/* The question with the id, or any that is older than the time. */
static struct question *
take(struct tier_questions *questions, uint64_t id, uint64_t before_ns)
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
tier_question_answer(struct tier *tier, uint64_t id, const char *text, size_t length)
{
    struct question *question = take(tier->questions, id, 0);
    if (!question)
        return;

    char name[sizeof(SW_ASK_PREFIX) + sizeof(question->asked.text)];
    char *copy = strndup(text, length);
    dict_t *dict = copy ? dict_new() : NULL;
    (void)sw_format(name, sizeof(name), SW_ASK_PREFIX "%s", question->asked.text);
    int error = dict && dict_set_dynstr_with_alloc(dict, name, copy) == 0 ? 0 : ENOMEM;

    default_getxattr_cbk(question->frame, NULL, tier->xlator, error ? -1 : 0, error, dict, NULL);
    if (dict)
        dict_unref(dict);
    free(copy);
    free(question);
}

void
tier_questions_expire(struct tier *tier, uint64_t before_ns)
{
    struct question *question;

    while ((question = take(tier->questions, 0, before_ns))) {
        default_getxattr_failure_cbk(question->frame, ESRCH);
        free(question);
    }
}

void
tier_questions_close(struct tier *tier)
{
    pthread_mutex_lock(&tier->questions->lock);
    tier->questions->open_until_ns = 0;
    pthread_mutex_unlock(&tier->questions->lock);
    tier_questions_expire(tier, UINT64_MAX);
}
