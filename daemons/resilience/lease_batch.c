#include "daemons/resilience/lease_batch.h"

#define SHIFT_NS (500 * SW_MILLISECOND_NS)
#define SHIFT_CHUNKS 8 /* they take their space twice until the shift ends */
#define TOKEN_PATIENCE_NS (2 * SW_SECOND_NS)
#define LOAD_MARGIN 20 /* requests a second, and a quarter more: less is no difference */

unsigned
ask_replicas(const struct scene *scene, const struct sw_message *message,
             struct sw_call calls[SW_MAX_REPLICAS])
{
    unsigned count = 1;

    calls[0] = (struct sw_call){coder.id, *message};
    for (unsigned i = 0; scene->set && i < scene->roster.replicas; i++) {
        if (scene->set[i].up && scene->set[i].standing.id != coder.id)
            calls[count++] = (struct sw_call){scene->set[i].standing.id, *message};
    }
    sw_peers_call(coder.peers, calls, count);
    return count;
}

/* The first brick of the set that is up keeps the token. */
static bool
ask_token(const struct scene *scene, enum sw_token_wish wish)
{
    for (unsigned i = 0; scene->set && i < scene->roster.replicas; i++) {
        struct sw_message message = {.op = SW_MSG_TOKEN, .flag = (uint8_t)wish, .sender = coder.id};
        int rc = sw_peers_ask(coder.peers, scene->set[i].standing.id, &message);

        if (rc != -ENOTCONN)
            return rc == 0;
    }
    return false;
}

bool
is_least_loaded(const struct scene *scene)
{
    const struct sw_member *own = sw_membership_find(&scene->roster, coder.id);

    for (unsigned i = 0; own && i < scene->roster.replicas; i++) {
        const struct sw_member *other = &scene->set[i];
        uint64_t load = other->standing.requests_per_second;

        if (other->up && other->standing.has_coder &&
            load + load / 4 + LOAD_MARGIN < own->standing.requests_per_second)
            return false;
    }
    return true;
}

static bool
take_token(const struct scene *scene, enum shift_claim claim)
{
    if (claim != SHIFT_ANYWAY)
        return is_least_loaded(scene)
                   ? ask_token(scene, SW_TOKEN_TAKE)
                   : claim == SHIFT_IF_UNUSED && ask_token(scene, SW_TOKEN_TAKE_IF_UNUSED);
    for (uint64_t start = sw_now_ns();
         !ask_token(scene, SW_TOKEN_TAKE) && sw_now_ns() - start < TOKEN_PATIENCE_NS;)
        g_usleep(G_USEC_PER_SEC / 200);
    return true;
}

bool
shift_begin(struct shift *shift, enum shift_claim claim)
{
    g_mutex_lock(&coder.working);
    g_autofree struct scene *scene = scene_now();
    if (!take_token(scene, claim)) {
        g_mutex_unlock(&coder.working);
        return false;
    }
    *shift = (struct shift){g_steal_pointer(&scene),
                            g_array_new(FALSE, FALSE, sizeof(struct sw_message)), sw_now_ns()};
    return true;
}

bool
shift_is_over(const struct shift *shift)
{
    return shift->changed->len >= SHIFT_CHUNKS || sw_now_ns() - shift->began_ns > SHIFT_NS;
}

int
shift_end(struct shift *shift)
{
    struct sw_call calls[SW_MAX_REPLICAS];
    int rc = 0;

    for (guint i = 0; i < shift->changed->len; i++) {
        unsigned count =
            ask_replicas(shift->scene, &g_array_index(shift->changed, struct sw_message, i), calls);

        for (unsigned j = 0; rc == 0 && j < count; j++)
            rc = j > 0 && calls[j].message.error == -ENOENT ? 0 : calls[j].message.error;
    }
    (void)ask_token(shift->scene, SW_TOKEN_RETURN);
    g_mutex_unlock(&coder.working);
    g_array_unref(shift->changed);
    g_free(shift->scene);
    return rc;
}
