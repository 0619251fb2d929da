/* A broker whose volume, socket and Redis are all in one temporary directory. */
#ifndef SW_TESTS_UNIT_STAGING_FIXTURE_H
#define SW_TESTS_UNIT_STAGING_FIXTURE_H

#include "daemons/staging/index/index.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

/* Waits for work that the broker does in the background. The limit only ends a hang. */
#define EVENTUALLY(condition)                                                                      \
    for (uint64_t limit_ns = sw_now_ns() + 60 * SW_SECOND_NS; !(condition); g_usleep(1000))        \
    assert_true(sw_now_ns() < limit_ns)

static GPid redis_pid;

static inline struct spillway_box
box_of(const char *text)
{
    struct spillway_box box;

    assert_int_equal(sw_box_parse(text, NULL, &box), 0);
    return box;
}

static inline void
die_with_parent(gpointer unused)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static inline void
start_redis(void)
{
    const char *command[] = {"redis-server",      "--port", "0", "--unixsocket",
                             broker.config.redis, "--save", "",  NULL};

    assert_true(
        g_spawn_async(broker.mount, (char **)command, NULL,
                      G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDOUT_TO_DEV_NULL,
                      die_with_parent, NULL, &redis_pid, NULL));
    EVENTUALLY(index_state() != INDEX_UNREACHABLE);
}

static inline void
kill_redis(void)
{
    if (redis_pid != 0 && kill(redis_pid, SIGKILL) == 0)
        (void)waitpid(redis_pid, NULL, 0);
    redis_pid = 0;
}

/* The broker has 1 MiB of memory, and writes files of at most 64 KiB. */
static inline int
set_up_broker(void **state)
{
    broker.mount = g_dir_make_tmp("spillway-staging-XXXXXX", NULL);
    broker.volume = "test";
    assert_non_null(broker.mount);

    g_autofree char *text = g_strdup_printf("redis = %s/redis\nstaging-socket = %s/socket\n"
                                            "staging-memory = 1M\nstaging-piece-size = 64K\n",
                                            broker.mount, broker.mount);
    assert_true(sw_config_parse(&broker.config, "test", text, strlen(text), NULL));
    (void)signal(SIGPIPE, SIG_IGN);
    assert_true(broker_init(NULL));
    start_redis();
    return 0;
}

static inline int
remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    return remove(path);
}

static inline int
tear_down_broker(void **state)
{
    kill_redis();
    return nftw(broker.mount, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#endif
