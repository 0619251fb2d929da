#include "lib/buffer/policy/versions.h"
#include "lib/common/io.h"
#include "tests/unit/unit.h"

#define MAX_FILES 400
#define GAP 10
#define LONG_AFTER 1000000

/* A job's files, each in a group of its own. Times are in ticks. */
struct job {
    const char *pattern;
    struct sw_version_rules rules;
    size_t count;
    struct sw_file_group files[MAX_FILES];
    struct sw_version_status statuses[MAX_FILES];
};

#define JOB(keep)                                                                                  \
    {                                                                                              \
        "",                                                                                        \
        {                                                                                          \
            GAP, keep                                                                              \
        }                                                                                          \
    }

static struct sw_file_group *
add(struct job *job, const char *path, uint64_t began, uint64_t ended)
{
    job->files[job->count] =
        (struct sw_file_group){sw_checkpoint_name_of(path, job->pattern), began, ended, 1, 1000};
    return &job->files[job->count++];
}

/* One letter for each file: x expired, s only superseded, . neither. */
static void
expect_at(struct job *job, uint64_t now, const char *expected)
{
    char found[MAX_FILES + 1] = "";
    bool settled;

    assert_int_equal(
        sw_classify_versions(job->files, job->count, &job->rules, now, job->statuses, &settled), 0);
    for (size_t i = 0; i < job->count; i++)
        found[i] = ".sxx"[job->statuses[i].superseded + 2 * job->statuses[i].expired];
    assert_string_equal(found, expected);
}

static void
expect(struct job *job, const char *expected)
{
    expect_at(job, LONG_AFTER, expected);
}

static void
applications_versions_are_recognised(void **state)
{
    static const char *const cases[][3] = {
        {"melt.restart.500", "melt.restart.1000", "s."}, /* LAMMPS */
        {"restart.3.500", "restart.3.1000", "s."},
        {"save.b", "save.a", "s."},
        {"md_prev.cpt", "md.cpt", "s."},                                            /* GROMACS */
        {"wrfrst_d02_2019-07-01_18:00:00", "wrfrst_d02_2019-07-02_00:00:00", "x."}, /* WRF */
        {"wrfrst_d02_2019-07-01_18:00:00_0007", "wrfrst_d02_2019-07-02_00:00:00_0007", "x."},
        {"b1850.cam.r.0002-01-01-00000.nc", "b1850.cam.r.0003-01-01-00000.nc", "x."}, /* CESM */
        {"blast_hdf5_chk_0009", "blast_hdf5_chk_0010", "s."},                         /* FLASH */
        {"chk00050/Level_1/Cell_D_00012", "chk00100/Level_1/Cell_D_00012", "x."},     /* AMReX */
        {"processor12/0.25/p", "processor12/1/p", "x."},                              /* OpenFOAM */
        {"processor12/5e-05/p", "processor12/0.0001/p", "x."},
        {"h2o-1.restart.bak-3", "h2o-1.restart.bak-2", "s."}, /* CP2K */
        {"h2o-1.restart.bak-1", "h2o-1.restart", "s."},
        {"global_step50/zero_pp_rank_1_mp_rank_00_optim_states.pt", /* DeepSpeed */
         "global_step100/zero_pp_rank_1_mp_rank_00_optim_states.pt", "x."},
        {"iter_0000500/mp_rank_01/model_optim_rng.pt", "iter_0001000/mp_rank_01/model_optim_rng.pt",
         "x."},
        {"checkpoint-9500/optimizer.pt", "checkpoint-10000/optimizer.pt", "x."}, /* Transformers */
        {"ckpt-9.data-00001-of-00004", "ckpt-10.data-00001-of-00004", "x."},     /* TensorFlow */
        {"timestep.9/rank_3.ckpt", "timestep.10/rank_3.ckpt", "x."},             /* SCR */
        {"state.9", "state.2", "s."}, /* the time decides, not the number */
        {"temp.100", "temp.200", "s."},

        /* No versions of each other. */
        {"rank_0.ckpt", "rank_1.ckpt", ".."},
        {"wrfrst_d01_2019-07-01_18:00:00", "wrfrst_d02_2019-07-01_18:00:00", ".."},
        {"processor0/1/p", "processor1/1/p", ".."},
        {"WAVECAR", "CHGCAR", ".."},
        {"out.h4", "out.h5", ".."},
        {"pressure.1", "velocity.2", ".."},

        /* Not finished. */
        {"chk00050/Header", "chk00100.temp/Header", ".."},
        {"checkpoint-5/optimizer.pt", "tmp-checkpoint-10/optimizer.pt", ".."},
        {"ckpt-9.index", "ckpt-10.index.tempstate8471", ".."},
        {"ckpt_app_9f3c.dmtcp", "ckpt_app_9f3c.dmtcp.temp", ".."},
    };

    for (size_t i = 0; i < SW_COUNT(cases); i++) {
        struct job job = JOB(1);

        add(&job, cases[i][0], 100, 110);
        add(&job, cases[i][1], 200, 210);
        expect(&job, cases[i][2]);
    }
}

static void
a_backup_is_older_even_if_it_was_copied_last(void **state)
{
    struct job job = JOB(1);

    add(&job, "md.cpt", 100, 110);
    add(&job, "md_prev.cpt", 111, 120);
    expect(&job, ".s");
}

static void
files_written_together_are_ranks(void **state)
{
    struct job job = JOB(1);

    add(&job, "ckpt.0", 100, 110);
    add(&job, "ckpt.1", 112, 120);
    add(&job, "ckpt.2", 105, 300);
    add(&job, "ckpt.3", 305, 310);
    expect(&job, "....");
}

static void
steps_need_no_pause_between_them(void **state)
{
    struct job job = JOB(2);

    add(&job, "step1/a", 100, 101);
    add(&job, "step2/a", 102, 103);
    add(&job, "step3/a", 104, 105);
    expect(&job, "xs.");
}

static void
a_successor_counts_only_once_it_is_complete(void **state)
{
    struct job job = JOB(1);

    job.pattern = "restart.*.{version}";
    add(&job, "restart.0.10", 100, 110);
    add(&job, "restart.1.10", 100, 110);
    add(&job, "restart.0.20", 200, 210);
    expect(&job, "...");

    struct sw_file_group *last = add(&job, "restart.1.20", 200, 210);
    last->open_files = 1;
    expect(&job, "....");
    last->open_files = 0;
    last->bytes = 500;
    expect(&job, "....");
    last->bytes = 1000;
    last->undrained_files = 1;
    expect_at(&job, 210 + GAP - 1, "....");
    expect_at(&job, 210 + GAP, "ss..");
    last->undrained_files = 0;
    expect(&job, "xx..");
    job.rules.keep = 0;
    expect(&job, "ss..");
}

static void
half_a_checkpoint_supersedes_nothing(void **state)
{
    struct job job = JOB(1);

    add(&job, "step1/model", 100, 110);
    add(&job, "step1/optimizer", 111, 150);
    add(&job, "step2/model", 200, 210);
    expect(&job, "...");
    add(&job, "step2/optimizer", 211, 250)->open_files = 1;
    expect(&job, "....");
    job.files[3].open_files = 0;
    expect(&job, "xx..");
}

static void
an_open_log_holds_nothing_up(void **state)
{
    for (uint64_t last_line = 50; last_line < 300; last_line += 5) {
        struct job job = JOB(1);
        struct sw_file_group *log = add(&job, "slurm-123.out", 1, last_line);

        log->open_files = log->undrained_files = 1;
        add(&job, "step.1", 100, 110);
        add(&job, "step.2", 200, 210);
        expect(&job, ".x.");
    }
}

static void
ranks_written_with_pauses_never_expire(void **state)
{
    struct job job = JOB(1);

    add(&job, "ckpt.0", 100, 110);
    add(&job, "ckpt.1", 200, 210);
    expect(&job, "s.");
}

static void
a_pattern_overrides_the_guess(void **state)
{
    struct job job = JOB(1);

    job.pattern = "save/*.{version}.bin";
    add(&job, "save/0.red.bin", 100, 101);
    add(&job, "save/1.red.bin", 150, 151);
    add(&job, "save/0.blue.bin", 152, 153);
    add(&job, "save/1.blue.bin", 300, 301);
    expect(&job, "xx..");
    assert_int_equal(sw_checkpoint_name_of("dump.100", job.pattern).series, 0);
    assert_int_equal(sw_checkpoint_name_of("save", job.pattern).series, 0);
    assert_int_equal(sw_checkpoint_name_of("v7/deep/file", "v{version}").label,
                     sw_checkpoint_name_of("v7/x", "v{version}").label);
    assert_int_not_equal(sw_checkpoint_name_of("v7/x", "v{version}").label,
                         sw_checkpoint_name_of("v70/x", "v{version}").label);

    assert_int_equal(sw_pattern_version_depth("a/*/v{version}/b"), 2);
    assert_null(sw_pattern_problem(job.pattern));
    static const char *const bad[] = {
        "", "*", "{version}{version}", "/{version}", "../{version}", "?{version}"};
    for (size_t i = 0; i < SW_COUNT(bad); i++)
        assert_non_null(sw_pattern_problem(bad[i]));
}

static void
pointers_are_known_by_name(void **state)
{
    static const char *const pointers[] = {"latest", "run/LATEST.tmp", "rpointer.atm", "checkpoint",
                                           "latest_checkpointed_iteration.txt"};

    for (size_t i = 0; i < SW_COUNT(pointers); i++)
        assert_true(sw_checkpoint_name_of(pointers[i], "").pointer);
    assert_false(sw_checkpoint_name_of("latest/model.pt", "").pointer);
    assert_false(sw_checkpoint_name_of("plastic.dat", "").pointer);
}

/* Checkpoints of several ranks and series, some cut short, and known in any order. */
static void
the_newest_whole_checkpoints_never_expire(void **state)
{
    enum {
        VERSIONS = 12
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    unsigned expired = 0;

    for (int round = 0; round < 300; round++) {
        struct job job = JOB(1 + below(random, 3));
        uint64_t ranks = 1 + below(random, 5);
        uint64_t files = ranks * (1 + below(random, 2));
        bool labelled = g_rand_boolean(random);
        uint64_t version_of[MAX_FILES];
        uint64_t whole_after[VERSIONS] = {0};
        bool whole[VERSIONS];

        for (uint64_t version = 0; version < VERSIONS; version++) {
            uint64_t written = below(random, 4) ? files : below(random, files);

            whole[version] = written == files;
            for (uint64_t earlier = 0; earlier < version; earlier++)
                whole_after[earlier] += whole[version];
            for (uint64_t i = 0; i < written; i++) {
                g_autofree char *path =
                    g_strdup_printf(labelled ? "step%d/%c.%d" : "%d.%c.%d", (int)version,
                                    i < ranks ? 'u' : 'v', (int)(i % ranks));
                size_t at = below(random, job.count + 1);

                add(&job, path, 1000 * version + 5 * i, 1000 * version + 5 * i + below(random, 20));
                struct sw_file_group added = job.files[job.count - 1];
                job.files[job.count - 1] = job.files[at];
                version_of[job.count - 1] = at < job.count - 1 ? version_of[at] : version;
                job.files[at] = added;
                version_of[at] = version;
            }
        }
        bool settled;
        assert_int_equal(sw_classify_versions(job.files, job.count, &job.rules, LONG_AFTER,
                                              job.statuses, &settled),
                         0);
        for (size_t i = 0; i < job.count; i++) {
            if (whole[version_of[i]])
                assert_int_equal(job.statuses[i].expired,
                                 labelled && whole_after[version_of[i]] >= job.rules.keep);
            expired += job.statuses[i].expired;
        }
    }
    assert_true(expired > 1000);
}

/* As the aggregator merges the other bricks' groups, before a brick adds its own. */
static void
merging_some_groups_beforehand_changes_no_verdict(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);

    for (int round = 0; round < 500; round++) {
        struct job whole = JOB(1 + below(random, 2));
        size_t own = 1 + below(random, 10);
        bool settled;

        while (whole.count < 40) {
            uint64_t version = below(random, 6);
            uint64_t began = 100 * version + below(random, 30);
            g_autofree char *path =
                g_strdup_printf(round % 2 ? "step%d/rank" : "restart", (int)version);

            add(&whole, path, began, began + below(random, 5))->undrained_files =
                !below(random, 30);
        }
        struct job merged = whole;
        merged.count = own + sw_file_groups_merge(merged.files + own, whole.count - own, GAP);
        for (struct job *job = &whole; job; job = job == &whole ? &merged : NULL)
            assert_int_equal(sw_classify_versions(job->files, job->count, &job->rules, LONG_AFTER,
                                                  job->statuses, &settled),
                             0);
        assert_true(merged.count < whole.count);
        assert_memory_equal(whole.statuses, merged.statuses, own * sizeof(*whole.statuses));
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(merging_some_groups_beforehand_changes_no_verdict),
        cmocka_unit_test(applications_versions_are_recognised),
        cmocka_unit_test(a_backup_is_older_even_if_it_was_copied_last),
        cmocka_unit_test(files_written_together_are_ranks),
        cmocka_unit_test(steps_need_no_pause_between_them),
        cmocka_unit_test(a_successor_counts_only_once_it_is_complete),
        cmocka_unit_test(half_a_checkpoint_supersedes_nothing),
        cmocka_unit_test(an_open_log_holds_nothing_up),
        cmocka_unit_test(ranks_written_with_pauses_never_expire),
        cmocka_unit_test(a_pattern_overrides_the_guess),
        cmocka_unit_test(pointers_are_known_by_name),
        cmocka_unit_test(the_newest_whole_checkpoints_never_expire),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
