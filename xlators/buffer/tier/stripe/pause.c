#include "xlators/buffer/tier/stripe/pause.h"

#define PAUSE_NS (5 * SW_SECOND_NS)

struct paused_note {
    struct sw_work work;    /* also links it into the list */
    struct tier_file *file; /* kept alive by the stub's inode */
    call_stub_t *stub;
    uint64_t since_ns;
};

void
__tier_pause_begin(struct tier_file *file)
{
    struct tier_striping *striping = &file->striping;
    uint64_t now_ns = sw_now_ns();
    uint64_t lasted_ns = striping->paused_until_ns - striping->pause_began_ns;

    if (now_ns >= striping->paused_until_ns + lasted_ns) {
        striping->pause_began_ns = now_ns;
        striping->paused_until_ns = now_ns + PAUSE_NS;
    }
}

void
tier_pause_end(struct tier_file *file)
{
    uint64_t now_ns = sw_now_ns();

    pthread_mutex_lock(&file->base.lock);
    bool is_paused = now_ns < file->striping.paused_until_ns;
    if (is_paused) {
        file->striping.paused_until_ns = now_ns;
        file->striping.pause_began_ns = now_ns;
    }
    pthread_mutex_unlock(&file->base.lock);
    if (is_paused)
        sw_timer_arm(file->tier->timer, 0);
}

void
tier_pause_resume_after(struct tier_file *file, call_stub_t *stub)
{
    struct tier *tier = file->tier;
    struct paused_note *note = sw_now_ns() < file->striping.paused_until_ns
                                   ? sw_allocate(tier->xlator, sw_mt_call, sizeof(*note))
                                   : NULL;

    if (!note) {
        call_resume(stub);
        return;
    }
    *note = (struct paused_note){.file = file, .stub = stub, .since_ns = sw_now_ns()};
    SW_LOCK_SCOPE(&tier->paused_lock);
    list_add_tail(&note->work.link, &tier->paused);
}

static void
resume(struct sw_work *work)
{
    struct paused_note *note = caa_container_of(work, struct paused_note, work);

    call_resume(note->stub);
    GF_FREE(note);
}

void
tier_pause_expire(struct tier *tier, uint64_t now_ns)
{
    struct paused_note *note;
    struct paused_note *next;

    SW_LOCK_SCOPE(&tier->paused_lock);
    list_for_each_entry_safe (note, next, &tier->paused, work.link) {
        if (now_ns >= note->file->striping.paused_until_ns) {
            list_del_init(&note->work.link);
            sw_pool_submit(tier->local_pool, &note->work, resume);
        }
    }
}

void
tier_pause_dump(struct tier *tier)
{
    const struct paused_note *note;

    SW_LOCK_SCOPE(&tier->paused_lock);
    list_for_each_entry (note, &tier->paused, work.link)
        sw_dump_held_call(note->stub, note->since_ns, "the demotion of a striped file");
}
