#include "xlators/resilience/membership.h"

#include <sys/statvfs.h>

#define HEARD_NS (1500 * SW_MILLISECOND_NS) /* bricks greet each second */
#define POLLED_NS (2 * SW_SECOND_NS)
#define LEASE_NS (5 * SW_SECOND_NS)
#define UNUSED_NS (2 * SW_SECOND_NS)

/* The token only saves work. Two replicas that coded at once would both be right. */
struct res_company {
    pthread_mutex_t lock;
    struct {
        uint32_t id;
        uint64_t when_ns;
    } heard[SW_MAX_BRICKS];

    uint32_t token_holder; /* the last one */
    uint64_t token_until_ns;
};

struct res_company *
res_company_create(void)
{
    struct res_company *company = calloc(1, sizeof(*company));

    if (company)
        pthread_mutex_init(&company->lock, NULL);
    return company;
}

static uint32_t
count_heard(struct res_company *company, uint32_t sender)
{
    uint64_t now_ns = sw_now_ns();
    uint32_t count = 0;
    size_t place = 0;

    pthread_mutex_lock(&company->lock);
    for (size_t i = 0; i < SW_MAX_BRICKS && company->heard[place].id != sender; i++) {
        if (company->heard[i].id == sender ||
            company->heard[i].when_ns < company->heard[place].when_ns)
            place = i;
    }
    if (sender != 0) {
        company->heard[place].id = sender;
        company->heard[place].when_ns = now_ns;
    }
    for (size_t i = 0; i < SW_MAX_BRICKS; i++)
        count += company->heard[i].id != 0 && company->heard[i].when_ns + HEARD_NS > now_ns;
    pthread_mutex_unlock(&company->lock);
    return count;
}

int
res_hello(struct resilience *res, struct sw_message *message)
{
    struct statvfs fs;
    int rc = sw_check(fstatvfs(res->shards_fd, &fs));

    if (rc == 0)
        message->standing = (struct sw_greeting){
            .id = res->id,
            .heard = count_heard(res->company, message->sender),
            .roster_digest = sw_peers_digest(res->peers),
            .requests_per_second = res->requests_per_second,
            .free_bytes = (uint64_t)fs.f_bavail * fs.f_frsize,
            .capacity_bytes = (uint64_t)fs.f_blocks * fs.f_frsize,
            .has_coder = res->polled_ns != 0 && res->polled_ns + POLLED_NS > sw_now_ns()};
    return rc;
}

int
res_token(struct resilience *res, const struct sw_message *message)
{
    struct res_company *company = res->company;
    uint64_t now_ns = sw_now_ns();
    uint64_t rest_ns = message->flag == SW_TOKEN_TAKE_IF_UNUSED ? UNUSED_NS : 0;

    pthread_mutex_lock(&company->lock);
    bool granted =
        company->token_holder == message->sender ||
        (message->flag != SW_TOKEN_RETURN && now_ns >= company->token_until_ns + rest_ns);
    if (granted) {
        company->token_holder = message->sender;
        company->token_until_ns = now_ns + (message->flag == SW_TOKEN_RETURN ? 0 : LEASE_NS);
    }
    pthread_mutex_unlock(&company->lock);
    return granted ? 0 : -EBUSY;
}
