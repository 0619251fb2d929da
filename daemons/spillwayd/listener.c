#include "daemons/spillwayd/listener.h"

#include "daemons/spillwayd/challenges.h"
#include "daemons/spillwayd/daemon.h"
#include "daemons/spillwayd/secret_sender.h"
#include "daemons/spillwayd/service.h"
#include "lib/common/io.h"
#include "lib/common/ipc.h"
#include "lib/common/server.h"
#include "lib/program/redis.h"
#include "lib/program/signature.h"

#define MAX_REQUESTS 32 /* at a time, on the socket and from Redis each; the rest wait */
#define CHALLENGE_INTERVAL_NS SW_SECOND_NS
#define WARNING_INTERVAL_NS (60 * SW_SECOND_NS)

/* A request from Redis that has passed the checks, and the secret that its reply is signed with. */
struct remote_request {
    json_t *request;
    struct sw_secret secret;
};

static struct sw_server *server; /* never stopped, since a request may be stuck on the PFS */
static GThreadPool *redis_pool;
static GThread *request_thread;
static GThread *secret_thread;

static void
serve_socket(int fd, void *unused)
{
    g_autoptr(json_t) request = sw_rpc_receive(fd);
    g_autoptr(json_t) reply = service_answer(request);

    (void)sw_rpc_send(fd, reply);
}

static void
serve_redis(gpointer taken, gpointer unused)
{
    g_autofree struct remote_request *remote = taken;
    g_autoptr(json_t) request = remote->request;
    struct sw_config config = daemon_config();
    g_autoptr(json_t) reply = service_answer(request);
    g_autofree char *answer = json_dumps(reply, JSON_COMPACT);
    g_autofree char *list = g_strdup_printf(SW_REDIS_REPLY, sw_json_text(request, "reply"));
    g_autofree char *value = answer ? sw_sign(&remote->secret, list, answer) : NULL;
    /* A fresh connection, since the master may have changed while the request was carried out. */
    g_autoptr(redisContext) redis = sw_redis_connect(&config, NULL);

    if (redis && value)
        sw_redis_push(redis, list, value);
}

/* Why the request that was read from a value must not be carried out, or NULL. */
static const char *
check_request(struct challenges *challenges, const char *list, const char *value,
              const json_t *request, struct sw_secret *secret)
{
    if (!sw_verify_any(secret, list, value))
        return "it is not signed with a secret that this server has";
    if (!challenges_is_recent(challenges, sw_json_text(request, "challenge"), sw_now_ns()))
        return "it is too old";
    return NULL;
}

static void
warn_of_refusal(const char *cause)
{
    static uint64_t quiet_until_ns;

    if (sw_now_ns() < quiet_until_ns)
        return;
    quiet_until_ns = sw_now_ns() + WARNING_INTERVAL_NS;
    g_warning("refused a request from Redis: %s", cause);
}

static void
accept_request(redisContext *redis, struct challenges *challenges, const char *list,
               const char *value)
{
    struct sw_gfid sender;
    const char *text = sw_signed_text(value, &sender);
    g_autoptr(json_t) request =
        text && strlen(text) <= SW_RPC_MAX_BYTES ? json_loads(text, 0, NULL) : NULL;
    const char *id = sw_json_text(request, "reply");
    struct remote_request remote = {request};

    if (!g_uuid_string_is_valid(id)) {
        warn_of_refusal("it is unsigned or malformed");
        return;
    }
    const char *refusal = check_request(challenges, list, value, request, &remote.secret);
    if (refusal) {
        g_autofree char *replies = g_strdup_printf(SW_REDIS_REPLY, id);

        warn_of_refusal(refusal);
        sw_redis_push(redis, replies, SW_RPC_REFUSED);
    } else if (challenges_note_request(challenges, id, sw_now_ns())) {
        json_incref(request);
        g_thread_pool_push(redis_pool, g_memdup2(&remote, sizeof(remote)), NULL);
    } else {
        warn_of_refusal("it has been carried out before");
    }
}

static bool
publish_challenge(redisContext *redis, struct challenges *challenges, const char *server_id)
{
    g_autoptr(redisReply) reply = sw_redis_command(
        redis, "SET " SW_REDIS_CHALLENGE " %s EX %d", server_id,
        challenges_issue(challenges, sw_now_ns()), (int)(CHALLENGE_LIFE_NS / SW_SECOND_NS));

    return reply != NULL;
}

/* Renews the challenge if that is due, and waits briefly for a request. False if Redis failed. */
static bool
poll_requests(redisContext *redis, struct challenges *challenges, const char *server_id,
              uint64_t *challenge_due_ns)
{
    g_autofree char *list = g_strdup_printf(SW_REDIS_REQUESTS, server_id);
    g_autofree char *value = NULL;

    if (sw_now_ns() >= *challenge_due_ns) {
        if (!publish_challenge(redis, challenges, server_id))
            return false;
        *challenge_due_ns = sw_now_ns() + CHALLENGE_INTERVAL_NS;
    }
    if (!sw_redis_pop(redis, list, &value))
        return false;
    if (value)
        accept_request(redis, challenges, list, value);
    return true;
}

static gpointer
listen_on_redis(gpointer unused)
{
    g_autoptr(challenges_t) challenges = challenges_create();
    struct sw_redis_link link = {0};
    uint64_t challenge_due_ns = 0;
    bool works;

    do {
        struct sw_config config = daemon_config();
        g_autofree char *id = sw_server_id(); /* a new glusterd has none yet */
        bool is_new = false;
        redisContext *redis = id ? sw_redis_link_get(&link, &config, &is_new) : NULL;

        challenge_due_ns = is_new ? 0 : challenge_due_ns;
        works = redis && poll_requests(redis, challenges, id, &challenge_due_ns);
        if (!works)
            sw_redis_link_reset(&link);
    } while (daemon_pause(works ? 0 : SW_REDIS_RETRY_NS));
    sw_redis_link_reset(&link);
    return NULL;
}

bool
listener_start(GError **error)
{
    int rc = sw_server_start(sw_ipc_listen(SW_RPC_SOCKET, SOCK_STREAM),
                             (struct sw_service){"requests", MAX_REQUESTS, serve_socket}, &server);

    if (rc < 0)
        return sw_fail(error, "cannot listen on " SW_RPC_SOCKET ": %s", g_strerror(-rc));
    redis_pool = g_thread_pool_new(serve_redis, NULL, MAX_REQUESTS, FALSE, NULL);
    request_thread = g_thread_new("requests", listen_on_redis, NULL);
    secret_thread = g_thread_new("secret", secret_sender_main, NULL);
    return true;
}

void
listener_stop(void)
{
    (void)unlink(SW_RPC_SOCKET);
    g_thread_join(request_thread);
    g_thread_join(secret_thread);
}
