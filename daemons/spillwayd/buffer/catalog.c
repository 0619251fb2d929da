#include "daemons/spillwayd/buffer/catalog.h"

#include "lib/common/io.h"

#include <sqlite3.h>

#define FORMAT_VERSION 1

enum statement {
    GET_VERSION,
    GET_TOTALS,
    FIND_STUB,
    FIND_RANGE,
    ADD_INODE,
    REMOVE_INODE,
    SET_JOB,
    REMOVE_JOB,
    LIST_JOBS,
    STATEMENTS
};

static const char *const texts[STATEMENTS] = {
    [GET_VERSION] = "PRAGMA user_version",
    [GET_TOTALS] = "SELECT count(size), sum(size) FROM inodes",
    [FIND_STUB] = "SELECT inode, size, copy FROM inodes WHERE gfid = ?",
    [FIND_RANGE] =
        "SELECT inode, size, changed FROM inodes WHERE inode > ? AND inode <= ? ORDER BY 1",
    [ADD_INODE] = "INSERT INTO inodes VALUES (?, ?, ?, ?, ?)",
    [REMOVE_INODE] = "DELETE FROM inodes WHERE inode = ?",
    [SET_JOB] = "INSERT OR REPLACE INTO jobs VALUES (?, ?)",
    [REMOVE_JOB] = "DELETE FROM jobs WHERE id = ?",
    [LIST_JOBS] = "SELECT digest FROM jobs",
};

/* The log is kept short, since it takes room from the buffer. */
static const char settings[] = "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 32;"
                               "PRAGMA journal_size_limit = 131072; PRAGMA cache_size = -8192";

static const char schema[] =
    "BEGIN;"
    "CREATE TABLE inodes (inode INTEGER PRIMARY KEY, changed INTEGER, size INTEGER, copy INTEGER,"
    " gfid BLOB UNIQUE);"
    "CREATE TABLE jobs (id INTEGER PRIMARY KEY, digest TEXT);"
    "PRAGMA user_version = " G_STRINGIFY(FORMAT_VERSION) "; COMMIT";

struct catalog {
    char *path;
    sqlite3 *database;
    sqlite3_stmt *statements[STATEMENTS];
    struct catalog_totals totals;
    _Atomic int failure;
};

/* The first two columns of FIND_STUB and FIND_RANGE. */
struct row {
    uint64_t inode;
    bool is_stub;
    uint64_t size;
};

static bool
check(struct catalog *catalog, int rc)
{
    if (rc != SQLITE_OK && rc != SQLITE_ROW && rc != SQLITE_DONE && !catalog->failure)
        catalog->failure = rc;
    return !catalog->failure;
}

static bool
is_usable(const struct catalog *catalog)
{
    return catalog && !catalog->failure;
}

/* Returns it with the numbers bound to its first parameters. */
static sqlite3_stmt *
start(struct catalog *catalog, enum statement which, size_t count, const uint64_t *numbers)
{
    sqlite3_stmt **statement = &catalog->statements[which];

    if (!*statement &&
        !check(catalog, sqlite3_prepare_v2(catalog->database, texts[which], -1, statement, NULL)))
        return NULL;
    (void)sqlite3_clear_bindings(*statement);
    for (size_t i = 0; i < count; i++)
        (void)sqlite3_bind_int64(*statement, (int)i + 1, (sqlite3_int64)numbers[i]);
    return *statement;
}

static bool
next_row(struct catalog *catalog, sqlite3_stmt *statement)
{
    int rc = statement ? sqlite3_step(statement) : SQLITE_ERROR;

    return check(catalog, rc) && rc == SQLITE_ROW;
}

static uint64_t
column(sqlite3_stmt *statement, int index)
{
    return (uint64_t)sqlite3_column_int64(statement, index);
}

static void
change(struct catalog *catalog, sqlite3_stmt *statement)
{
    if (sqlite3_get_autocommit(catalog->database))
        check(catalog, sqlite3_exec(catalog->database, "BEGIN", NULL, NULL, NULL));
    (void)next_row(catalog, statement);
    (void)sqlite3_reset(statement);
}

static bool
load(struct catalog *catalog)
{
    if (!check(catalog, sqlite3_open(catalog->path, &catalog->database)) ||
        !check(catalog, sqlite3_exec(catalog->database, settings, NULL, NULL, NULL)))
        return false;

    sqlite3_stmt *statement = start(catalog, GET_VERSION, 0, NULL);
    uint64_t version = next_row(catalog, statement) ? column(statement, 0) : 0;
    (void)sqlite3_reset(statement);
    if (!check(catalog, version == 0 ? sqlite3_exec(catalog->database, schema, NULL, NULL, NULL)
                        : version == FORMAT_VERSION ? SQLITE_OK
                                                    : SQLITE_SCHEMA))
        return false;

    statement = start(catalog, GET_TOTALS, 0, NULL);
    if (next_row(catalog, statement))
        catalog->totals = (struct catalog_totals){column(statement, 0), column(statement, 1)};
    (void)sqlite3_reset(statement);
    return !catalog->failure;
}

struct catalog *
catalog_open(const char *brick)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        struct catalog *catalog = g_new0(struct catalog, 1);

        catalog->path = g_build_filename(brick, SW_BRICK_STATE, "catalog", NULL);
        if (load(catalog))
            return catalog;
        catalog_close(catalog);
    }
    return NULL;
}

void
catalog_close(struct catalog *catalog)
{
    bool is_sound = catalog_commit(catalog);
    g_autofree char *log = g_strconcat(catalog->path, "-wal", NULL);

    for (size_t i = 0; i < STATEMENTS; i++)
        (void)sqlite3_finalize(catalog->statements[i]);
    (void)sqlite3_close(catalog->database);
    if (!is_sound) {
        g_warning("%s is of no use, and is removed: %s", catalog->path,
                  sqlite3_errstr(catalog->failure));
        (void)unlink(log);
        (void)unlink(catalog->path);
    }
    g_free(catalog->path);
    g_free(catalog);
}

bool
catalog_commit(struct catalog *catalog)
{
    if (is_usable(catalog) && !sqlite3_get_autocommit(catalog->database))
        check(catalog, sqlite3_exec(catalog->database, "COMMIT", NULL, NULL, NULL));
    return !catalog || !catalog->failure;
}

struct catalog_totals
catalog_totals(const struct catalog *catalog)
{
    return catalog ? catalog->totals : (struct catalog_totals){0};
}

static struct row
row_of(sqlite3_stmt *statement)
{
    bool is_stub = sqlite3_column_type(statement, 1) != SQLITE_NULL;

    return (struct row){column(statement, 0), is_stub, column(statement, 1)};
}

static void
remove_row(struct catalog *catalog, struct row row)
{
    change(catalog, start(catalog, REMOVE_INODE, 1, &row.inode));
    catalog->totals.stubs -= row.is_stub;
    catalog->totals.bytes -= row.size;
}

static bool
find_stub(struct catalog *catalog, struct sw_gfid gfid, struct row *row, uint64_t *copy_id)
{
    sqlite3_stmt *statement =
        is_usable(catalog) && catalog->totals.stubs > 0 ? start(catalog, FIND_STUB, 0, NULL) : NULL;
    if (!statement)
        return false;

    (void)sqlite3_bind_blob(statement, 1, &gfid, sizeof(gfid), SQLITE_TRANSIENT);
    bool is_found = next_row(catalog, statement);
    if (is_found) {
        *row = row_of(statement);
        *copy_id = column(statement, 2);
    }
    (void)sqlite3_reset(statement);
    return is_found;
}

void
catalog_remove_stub(struct catalog *catalog, struct sw_gfid gfid)
{
    struct row row;
    uint64_t copy_id;

    if (find_stub(catalog, gfid, &row, &copy_id))
        remove_row(catalog, row);
}

bool
catalog_has_copy(struct catalog *catalog, struct sw_gfid gfid, uint64_t copy_id)
{
    struct row row;
    uint64_t found;

    return find_stub(catalog, gfid, &row, &found) && found == copy_id;
}

void
catalog_compare(struct catalog *catalog, uint64_t after, uint64_t last, GArray *inodes)
{
    if (!is_usable(catalog))
        return;
    sqlite3_stmt *statement = start(catalog, FIND_RANGE, 2, (uint64_t[]){after, last});
    g_autoptr(GArray) stale = g_array_new(FALSE, FALSE, sizeof(struct row));
    struct inode_version *found = (struct inode_version *)inodes->data;
    guint next = 0;
    guint left = 0;

    while (next_row(catalog, statement)) {
        struct row row = row_of(statement);

        while (next < inodes->len && found[next].number < row.inode)
            found[left++] = found[next++];
        if (next < inodes->len && found[next].number == row.inode &&
            found[next].changed_ns == column(statement, 2))
            next++;
        else
            g_array_append_val(stale, row);
    }
    (void)sqlite3_reset(statement);
    while (next < inodes->len)
        found[left++] = found[next++];
    g_array_set_size(inodes, left);
    for (guint i = 0; i < stale->len; i++)
        remove_row(catalog, g_array_index(stale, struct row, i));
}

void
catalog_remove_range(struct catalog *catalog, uint64_t after, uint64_t last)
{
    g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct inode_version));

    catalog_compare(catalog, after, last, none);
}

void
catalog_add(struct catalog *catalog, struct inode_version inode, const struct catalog_stub *stub)
{
    const uint64_t numbers[] = {inode.number, inode.changed_ns, stub ? stub->size : 0,
                                stub ? stub->copy_id : 0};

    catalog_remove_range(catalog, inode.number - 1, inode.number); /* the number's former row */
    sqlite3_stmt *statement =
        is_usable(catalog) ? start(catalog, ADD_INODE, stub ? 4 : 2, numbers) : NULL;
    if (!statement)
        return;
    if (stub)
        (void)sqlite3_bind_blob(statement, 5, &stub->gfid, sizeof(stub->gfid), SQLITE_TRANSIENT);
    change(catalog, statement);
    catalog->totals.stubs += stub != NULL;
    catalog->totals.bytes += numbers[2];
}

void
catalog_set_job(struct catalog *catalog, uint64_t job, const char *digest)
{
    sqlite3_stmt *statement =
        is_usable(catalog) ? start(catalog, digest ? SET_JOB : REMOVE_JOB, 1, &job) : NULL;

    if (statement && digest)
        (void)sqlite3_bind_text(statement, 2, digest, -1, SQLITE_TRANSIENT);
    if (statement)
        change(catalog, statement);
}

GPtrArray *
catalog_jobs(struct catalog *catalog)
{
    GPtrArray *digests = g_ptr_array_new_with_free_func(g_free);
    sqlite3_stmt *statement = is_usable(catalog) ? start(catalog, LIST_JOBS, 0, NULL) : NULL;

    while (statement && next_row(catalog, statement))
        g_ptr_array_add(digests, g_strdup((const char *)sqlite3_column_text(statement, 0) ?: ""));
    (void)sqlite3_reset(statement);
    return digests;
}
