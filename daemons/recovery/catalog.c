#include "daemons/recovery/catalog.h"

#include "daemons/recovery/backend.h"

#include <sqlite3.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

/* upgrades[N] takes the schema from version N to N + 1. */
static const char *const upgrades[] = {
    "BEGIN;"
    "CREATE TABLE inputs (file BLOB PRIMARY KEY, record TEXT, owner INTEGER, size INTEGER,"
    " version TEXT, layout TEXT, problem TEXT, pieces BLOB, sums BLOB);"
    "CREATE TABLE names (position INTEGER PRIMARY KEY, parent BLOB, name BLOB, file BLOB,"
    " UNIQUE (parent, name));"
    "CREATE INDEX names_by_file ON names (file);"
    "CREATE INDEX names_by_parent ON names (parent, position);"
    "PRAGMA user_version = 1;"
    "COMMIT",

    "BEGIN;"
    "CREATE TABLE searches (wanted INTEGER);"
    "INSERT INTO searches VALUES (1);"
    "PRAGMA user_version = 2;"
    "COMMIT",
};

static sqlite3 *database;
static GMutex lock;

struct input *
input_new(struct sw_gfid file)
{
    struct input *input = g_atomic_rc_box_new0(struct input);

    input->file = file;
    input->dentries = g_array_new(FALSE, TRUE, sizeof(struct sw_dentry));
    return input;
}

static void
clear_input(gpointer item)
{
    struct input *input = item;

    g_free(input->record);
    sw_source_clear(&input->source);
    g_free(input->version);
    g_array_unref(input->dentries);
    json_decref(input->layout);
    g_bytes_unref(input->stripe_gfids);
    g_bytes_unref(input->sums);
    g_free(input->problem);
}

void
input_unref(struct input *input)
{
    g_atomic_rc_box_release_full(input, clear_input);
}

struct sw_sum
input_sum(const struct input *input, uint64_t segment)
{
    return ((const struct sw_sum *)g_bytes_get_data(input->sums, NULL))[segment];
}

bool
input_matches(const struct input *input, uint64_t segment, const void *bytes)
{
    return sw_sum_equal(sw_sum_of(bytes, sw_segment_length(input->size, segment)),
                        input_sum(input, segment));
}

int
input_find_dentry(const struct input *input, const struct sw_dentry *dentry)
{
    for (guint i = 0; i < input->dentries->len; i++) {
        const struct sw_dentry *own = &g_array_index(input->dentries, struct sw_dentry, i);

        if (sw_gfid_equal(own->parent, dentry->parent) && strcmp(own->name, dentry->name) == 0)
            return (int)i;
    }
    return -1;
}

char *
input_name(const struct input *input)
{
    g_autofree char *name = sw_printable(
        input->dentries->len ? g_array_index(input->dentries, struct sw_dentry, 0).name : "a file");
    g_autofree char *id = recoverd.backend->name_of(input->file);

    return g_strdup_printf("%s (%s)", name, id);
}

static int
check(int rc)
{
    if (rc == SQLITE_OK || rc == SQLITE_ROW || rc == SQLITE_DONE)
        return rc;
    g_warning("the catalog has failed: %s", sqlite3_errmsg(database));
    _exit(EXIT_FAILURE);
}

/* Binds the gfid, unless it is NULL, to the first parameter. */
static sqlite3_stmt *
prepare(const char *sql, const struct sw_gfid *gfid)
{
    sqlite3_stmt *statement;

    check(sqlite3_prepare_v2(database, sql, -1, &statement, NULL));
    if (gfid)
        check(sqlite3_bind_blob(statement, 1, gfid, sizeof(*gfid), SQLITE_TRANSIENT));
    return statement;
}

static bool
step(sqlite3_stmt *statement)
{
    return check(sqlite3_step(statement)) == SQLITE_ROW;
}

static uint64_t
run(const char *sql, const struct sw_gfid *gfid)
{
    g_autoptr(sqlite3_stmt) statement = prepare(sql, gfid);

    return step(statement) ? (uint64_t)sqlite3_column_int64(statement, 0) : 0;
}

bool
catalog_open(const char *path, GError **error)
{
    /* The exclusive lock is held until the catalog is closed, and keeps a second daemon out. */
    if (sqlite3_open(path, &database) != SQLITE_OK ||
        sqlite3_exec(database,
                     "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL;"
                     "PRAGMA synchronous = FULL; BEGIN EXCLUSIVE; COMMIT",
                     NULL, NULL, NULL) != SQLITE_OK)
        return sw_fail(error, "%s: %s", path,
                       sqlite3_errcode(database) == SQLITE_BUSY
                           ? "another spillway-recoverd is using it"
                           : sqlite3_errmsg(database));
    uint64_t version = run("PRAGMA user_version", NULL);
    for (uint64_t i = version; i < SW_COUNT(upgrades); i++)
        check(sqlite3_exec(database, upgrades[i], NULL, NULL, NULL));
    return version <= SW_COUNT(upgrades) || sw_fail(error, "%s is of a newer Spillway", path);
}

void
catalog_close(void)
{
    g_clear_pointer(&database, sqlite3_close);
}

static char *
text_at(sqlite3_stmt *row, int column)
{
    return g_strdup((const char *)sqlite3_column_text(row, column));
}

static GBytes *
bytes_at(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);

    return sqlite3_column_type(row, column) == SQLITE_NULL
               ? NULL
               : g_bytes_new(bytes, (size_t)sqlite3_column_bytes(row, column));
}

static struct sw_gfid
gfid_at(sqlite3_stmt *row, int column)
{
    return sqlite3_column_bytes(row, column) == sizeof(struct sw_gfid)
               ? sw_gfid_from(sqlite3_column_blob(row, column))
               : (struct sw_gfid){0};
}

/* From the first two columns. */
static struct sw_dentry
dentry_at(sqlite3_stmt *row)
{
    struct sw_dentry dentry = {0};

    (void)sw_dentry_set(&dentry, gfid_at(row, 0), (const char *)sqlite3_column_text(row, 1));
    return dentry;
}

struct input *
catalog_get(struct sw_gfid file)
{
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) row =
        prepare("SELECT record, owner, size, version, layout, problem, pieces, sums FROM inputs"
                " WHERE file = ?",
                &file);
    if (!step(row))
        return NULL;

    struct input *input = input_new(file);
    input->record = text_at(row, 0);
    input->owner = (uint32_t)sqlite3_column_int64(row, 1);
    input->size = (uint64_t)sqlite3_column_int64(row, 2);
    input->version = text_at(row, 3);
    input->layout = json_loads((const char *)sqlite3_column_text(row, 4), 0, NULL);
    input->problem = text_at(row, 5);
    input->stripe_gfids = bytes_at(row, 6);
    input->sums = bytes_at(row, 7);
    (void)sw_source_parse(input->record, &input->source, NULL); /* if bad, `problem` says so */

    g_autoptr(sqlite3_stmt) names = prepare("SELECT parent, name FROM names WHERE file = ?", &file);
    while (step(names)) {
        struct sw_dentry dentry = dentry_at(names);
        g_array_append_val(input->dentries, dentry);
    }
    return input;
}

static void
bind_bytes(sqlite3_stmt *statement, int parameter, GBytes *bytes)
{
    size_t size = 0;
    const void *data = bytes ? g_bytes_get_data(bytes, &size) : NULL;

    if (bytes)
        check(sqlite3_bind_blob64(statement, parameter, size ? data : "", size, SQLITE_STATIC));
}

static sqlite3_stmt *
prepare_for_dentry(const char *sql, const struct sw_dentry *dentry)
{
    g_assert(dentry);
    sqlite3_stmt *statement = prepare(sql, &dentry->parent);

    check(sqlite3_bind_blob(statement, 2, dentry->name, (int)strlen(dentry->name), SQLITE_STATIC));
    return statement;
}

void
catalog_put(const struct input *input)
{
    g_autofree char *layout = json_dumps(input->layout, JSON_COMPACT);
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) row =
        prepare("REPLACE INTO inputs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", &input->file);

    run("BEGIN", NULL);
    check(sqlite3_bind_text(row, 2, input->record, -1, SQLITE_STATIC));
    check(sqlite3_bind_int64(row, 3, input->owner));
    check(sqlite3_bind_int64(row, 4, (sqlite3_int64)input->size));
    check(sqlite3_bind_text(row, 5, input->version, -1, SQLITE_STATIC));
    check(sqlite3_bind_text(row, 6, layout, -1, SQLITE_STATIC));
    check(sqlite3_bind_text(row, 7, input->problem, -1, SQLITE_STATIC));
    bind_bytes(row, 8, input->stripe_gfids);
    bind_bytes(row, 9, input->sums);
    step(row);
    run("DELETE FROM names WHERE file = ?", &input->file);
    for (guint i = 0; i < input->dentries->len; i++) {
        g_autoptr(sqlite3_stmt) name =
            prepare_for_dentry("REPLACE INTO names (parent, name, file) VALUES (?, ?, ?)",
                               &g_array_index(input->dentries, struct sw_dentry, i));

        check(sqlite3_bind_blob(name, 3, &input->file, sizeof(input->file), SQLITE_STATIC));
        step(name);
    }
    run("COMMIT", NULL);
}

void
catalog_remove(struct sw_gfid file)
{
    LOCK_SCOPE(&lock);

    run("BEGIN", NULL);
    run("DELETE FROM inputs WHERE file = ?", &file);
    run("DELETE FROM names WHERE file = ?", &file);
    run("COMMIT", NULL);
}

bool
catalog_find(const struct sw_dentry *dentry, struct sw_gfid *file)
{
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) row =
        prepare_for_dentry("SELECT file FROM names WHERE parent = ? AND name = ?", dentry);
    bool found = step(row);

    *file = found ? gfid_at(row, 0) : (struct sw_gfid){0};
    return found;
}

json_t *
catalog_list(struct sw_gfid directory, uint64_t after)
{
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) row =
        prepare("SELECT parent, name, file, position FROM names WHERE parent = ? AND position > ?"
                " ORDER BY position LIMIT 256",
                &directory);
    json_t *names = json_array();

    check(sqlite3_bind_int64(row, 2, (sqlite3_int64)after));
    while (step(row)) {
        struct sw_dentry dentry = dentry_at(row);

        json_array_append_new(names,
                              json_pack("{so ss sI}", "place", sw_json_dentry(&dentry), "file",
                                        sw_gfid_text(gfid_at(row, 2)).text, "position",
                                        (json_int_t)sqlite3_column_int64(row, 3)));
    }
    return names;
}

GArray *
catalog_files(bool unchecked)
{
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) row = prepare(
        unchecked ? "SELECT file FROM inputs WHERE sums IS NULL" : "SELECT file FROM inputs", NULL);
    GArray *files = g_array_new(FALSE, FALSE, sizeof(struct sw_gfid));

    while (step(row)) {
        struct sw_gfid file = gfid_at(row, 0);
        g_array_append_val(files, file);
    }
    return files;
}

uint64_t
catalog_count(void)
{
    LOCK_SCOPE(&lock);

    return run("SELECT count(*) FROM inputs", NULL);
}

uint64_t
catalog_pending_searches(void)
{
    LOCK_SCOPE(&lock);

    return run("SELECT wanted FROM searches", NULL);
}

void
catalog_request_search(void)
{
    LOCK_SCOPE(&lock);

    run("UPDATE searches SET wanted = wanted + 1", NULL);
}

void
catalog_complete_searches(uint64_t count)
{
    LOCK_SCOPE(&lock);
    g_autoptr(sqlite3_stmt) statement = prepare("UPDATE searches SET wanted = wanted - ?", NULL);

    check(sqlite3_bind_int64(statement, 1, (sqlite3_int64)count));
    step(statement);
}
