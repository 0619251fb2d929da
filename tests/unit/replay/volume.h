/*
 * A distributed volume and its PFS in temporary directories, with a real replayer for each brick.
 *
 * The fixture plays Gluster, the tier translator and the movers: it changes the bricks and writes
 * the journal entries that they would. Passes run on the test's thread and by a simulated clock,
 * so a test decides what happens between any two of them.
 *
 * A listing is the sorted paths of a tree, such as "d/ d/file=text other=text".
 */
#ifndef SW_TESTS_UNIT_REPLAY_VOLUME_H
#define SW_TESTS_UNIT_REPLAY_VOLUME_H

#include "daemons/spillwayd/buffer/replay/point_report.h"
#include "daemons/spillwayd/buffer/replay/replay.h"
#include "tests/unit/buffer/pfs.h"

#define BRICKS 3
#define JOB 7             /* of all files, */
#define OTHER_JOB "other" /* except those in a directory of this name */

enum size {
    SMALL,
    LARGE, /* too large to be a pointer or a marker. Zeros follow the text */
};

/* A file on one brick, or a directory on all. */
struct object {
    struct sw_gfid gfid;
    struct object *parent;
    char name[32];
    bool is_directory;
    ino_t inodes[BRICKS];

    unsigned brick;
    char text[32];
    enum size size;
    uint64_t revision_ns;
    struct sw_record record;
};

struct test_brick {
    struct brick brick;
    struct replayer *replayer;
    struct sw_server *tier;
    int journal_fd;
    uint64_t journal_end;
    GArray *lost_revisions; /* of struct sw_span: the times at which a destroyed one was current */
    bool is_down;
};

extern struct volume {
    struct test_pfs pfs;
    struct test_brick bricks[BRICKS];
    GPtrArray *objects;  /* that exist, without the root */
    bool lacks_exchange; /* the PFS has no RENAME_EXCHANGE, like Lustre and NFS */
    GString *pfs_states; /* each listing that the PFS has had, joined by " -> " */
    void (*on_pfs_change)(const char *listing); /* called between a replayer's system calls */
    bool has_pass_before_entry; /* once: a pass sees a change, and not yet its journal entry */
} volume;

int volume_set_up(void **state);
int volume_tear_down(void **state);
#define VOLUME_TEST(name) cmocka_unit_test_setup_teardown(name, volume_set_up, volume_tear_down)

/* What a job does. Writing creates the file on that brick, or overwrites it where it is. */
struct object *volume_write(const char *path, unsigned brick, enum size size, const char *text);
struct object *volume_mkdir(const char *path);
void volume_set_attributes(const char *path); /* of a file, to what they are */
void volume_rename(const char *from, const char *to);
void volume_remove(const char *path); /* with all that is below it */

struct object *volume_find(const char *path);
char *volume_path(const struct object *object);
char *volume_listing(void);

/* Does nothing for a directory or a drained file. */
void volume_demote(struct object *file);

/* One pass of one replayer, which first gets the others' reports. */
void volume_run_pass(unsigned brick);

/* Enough passes of all replayers for all that they can do, within two simulated seconds. */
void volume_replay(void);

/* Demotes all files, and replays. */
void volume_drain(void);

/* Starts `pfs_states` again from the present listing. */
void volume_begin_states(void);

void volume_restart_replayer(unsigned brick);

/* What someone else does on the PFS. */
void pfs_write(const char *path, const char *text);
void pfs_remove(const char *path);

/* Without `.spillway`, and unless asked for, without the temporary names that begin like it. */
char *pfs_listing(bool with_temporary);

#define assert_pfs(expected)                                                                       \
    do {                                                                                           \
        g_autofree char *found = pfs_listing(true);                                                \
        assert_string_equal(found, expected);                                                      \
    } while (0)

/* The PFS shows exactly the volume, and neither a journal entry nor an unused copy is left. */
void assert_replayed(void);

/* The sum of all bricks' reports. Its number is 0 if there is none. */
struct point_report volume_point(uint64_t job);

#endif
