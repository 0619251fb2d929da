/*
 * A replica for a hinted access is read as whole files, so that Gluster spreads it over the bricks
 * and a pattern takes one request. Parts never change. Anyone may read them who knows their random
 * names, and the file's brick tells those only to its readers, and only while the replica is valid.
 */
#include "daemons/layout/builder.h"
#include "lib/program/gluster_client.h"

#include <fcntl.h>
#include <glusterfs/api/glfs.h>

#define DIRECTORY "/" SW_PARTS_DIRECTORY
#define HASHED_SUBVOLUME_XATTR "dht.file.hashed-subvol."
#define PROBES 512
#define TIMED_BYTES (8 * SW_MIB)
#define TIMED_REQUESTS 200

static glfs_t *
volume(void)
{
    static glfs_t *connected;

    if (!connected)
        connected = sw_gluster_connect(builder.first_report.volume, false);
    return connected;
}

static char *
path_of(uint64_t id, unsigned salt)
{
    return g_build_filename(DIRECTORY, sw_part_name(builder.first_report.brick_id, id, salt).text,
                            NULL);
}

/* The subvolume that Gluster would choose for the name, or NULL. No request is sent. */
static char *
server_of(const char *directory, const char *name)
{
    g_autofree char *key = g_strconcat(HASHED_SUBVOLUME_XATTR, name, NULL);
    char server[NAME_MAX + 1] = "";

    return volume() && glfs_getxattr(volume(), directory, key, server, sizeof(server) - 1) > 0
               ? g_strdup(server)
               : NULL;
}

static int
by_name(gconstpointer a, gconstpointer b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GPtrArray *
list_servers(const char *directory)
{
    GPtrArray *servers = g_ptr_array_new_with_free_func(g_free);

    for (unsigned salt = 0; salt < PROBES; salt++) {
        g_autofree char *server = server_of(directory, sw_part_name(0, 0, salt).text);

        if (!server)
            break;
        if (!g_ptr_array_find_with_equal_func(servers, server, g_str_equal, NULL))
            g_ptr_array_add(servers, g_steal_pointer(&server));
    }
    g_ptr_array_sort(servers, by_name);
    return servers;
}

unsigned
parts_count_servers(void)
{
    g_autoptr(GPtrArray) servers = list_servers("/");

    return MAX(servers->len, 1);
}

/* Refuses a directory that is not root's, since its owner could change what others read. */
static int
prepare_directory(void)
{
    const mode_t mode = S_IRWXU | S_IXGRP | S_IXOTH;
    struct stat status;

    if (!volume())
        return -ENOTCONN;
    (void)glfs_mkdir(volume(), DIRECTORY, mode);
    int rc = sw_check(glfs_lstat(volume(), DIRECTORY, &status));
    if (rc == 0 && (!S_ISDIR(status.st_mode) || status.st_uid != 0))
        return -EEXIST;
    return rc < 0 || (status.st_mode & ACCESSPERMS) == mode
               ? rc
               : sw_check(glfs_chmod(volume(), DIRECTORY, mode));
}

int
parts_choose_names(struct reader *reader, uint64_t id)
{
    struct sw_replica_header *header = &reader->replica.header;
    int rc = prepare_directory();
    g_autoptr(GPtrArray) servers = rc < 0 ? NULL : list_servers(DIRECTORY);

    for (unsigned part = 0, salt = 0; rc == 0 && part < header->parts; part++) {
        for (unsigned tries = 0; servers->len > 1 && tries < PROBES; tries++, salt++) {
            g_autofree char *server =
                server_of(DIRECTORY, sw_part_name(builder.first_report.brick_id, id, salt).text);

            if (g_strcmp0(server, servers->pdata[(reader->first_server + part) % servers->len]) ==
                0)
                break;
        }
        header->salts[part] = (uint16_t)salt++;
    }
    return rc;
}

static int
write_part(const char *path, int source_fd, uint64_t from, uint64_t to)
{
    g_autofree char *buffer = g_malloc0(SW_MIB);
    glfs_fd_t *file = glfs_creat(volume(), path, O_WRONLY | O_EXCL, S_IRUSR | S_IRGRP | S_IROTH);
    int rc = file ? 0 : sw_check(-1);

    for (size_t length; rc == 0 && from < to; from += length) {
        length = sw_min(to - from, SW_MIB);
        rc = source_fd < 0 ? 0 : sw_read_padded(source_fd, buffer, length, from);
        if (rc == 0 && glfs_write(file, buffer, length, 0) != (ssize_t)length)
            rc = sw_check(-1);
    }
    rc = rc < 0 ? rc : sw_check(glfs_fsync(file, NULL, NULL));
    if (file)
        (void)glfs_close(file);
    return rc;
}

int
parts_write(const struct sw_replica *replica, uint64_t id, int replica_fd)
{
    uint64_t start = sw_replica_data_offset(replica);
    uint64_t bytes = sw_replica_data_bytes(replica);
    unsigned parts = replica->header.parts;
    int rc = 0;

    for (unsigned part = 0; rc == 0 && part < parts; part++) {
        g_autofree char *path = path_of(id, replica->header.salts[part]);

        rc = write_part(path, replica_fd, start + sw_part_start(bytes, parts, part),
                        start + sw_part_start(bytes, parts, part + 1));
    }
    return rc;
}

static void
remove_part(gpointer name, gpointer unused)
{
    g_autofree char *path = g_build_filename(DIRECTORY, name, NULL);

    if (volume())
        (void)glfs_unlink(volume(), path);
}

int
parts_remove_unused(const GArray *replicas)
{
    g_autofree char *local = g_build_filename(builder.brick, SW_PARTS_DIRECTORY, NULL);
    if (!g_file_test(local, G_FILE_TEST_IS_DIR))
        return 0; /* every brick has every directory */

    g_autoptr(GHashTable) live = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GPtrArray) dead = g_ptr_array_new_with_free_func(g_free);
    glfs_fd_t *directory = volume() ? glfs_opendir(volume(), DIRECTORY) : NULL;
    if (!directory)
        return -ENOTCONN;

    for (guint i = 0; i < replicas->len; i++)
        g_hash_table_add(live, &g_array_index(replicas, struct sw_replica_state, i).id);
    for (const struct dirent *entry; (entry = glfs_readdir(directory));) {
        uint64_t owner;
        uint64_t id;

        if (sw_part_name_parse(entry->d_name, &owner, &id) == 0 &&
            owner == builder.first_report.brick_id && !g_hash_table_contains(live, &id))
            g_ptr_array_add(dead, g_strdup(entry->d_name));
    }
    (void)glfs_closedir(directory);
    g_ptr_array_foreach(dead, remove_part, NULL);
    return 0;
}

static int
evict_part(int directory_fd, const char *name, void *before_ns)
{
    struct stat status;
    uint64_t owner;
    uint64_t id;

    if (sw_part_name_parse(name, &owner, &id) == 0 &&
        fstatat(directory_fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        sw_timespec_ns(status.st_mtim) < *(uint64_t *)before_ns)
        remove_part((char *)name, NULL);
    return 0;
}

void
parts_evict(uint64_t before_ns)
{
    g_autofree char *local = g_build_filename(builder.brick, SW_PARTS_DIRECTORY, NULL);

    (void)sw_each_name(AT_FDCWD, local, evict_part, &before_ns);
}

static uint64_t
time_reads(glfs_fd_t *file, size_t length, unsigned count, int *rc)
{
    g_autofree char *buffer = g_malloc(length);
    uint64_t start_ns = sw_now_ns();

    for (unsigned i = 0; *rc >= 0 && i < count; i++)
        *rc = sw_check((int)glfs_pread(file, buffer, length,
                                       (off_t)(i * SW_REQUEST_BYTES % TIMED_BYTES), 0, NULL));
    return (sw_now_ns() - start_ns) / count;
}

/* Reads a file that has just been written, and so is in its brick's page cache. */
int
parts_time_network(struct sw_costs *costs)
{
    g_autofree char *path = path_of(sw_random_id(), 0);
    int rc = prepare_directory();

    rc = rc < 0 ? rc : write_part(path, -1, 0, TIMED_BYTES);
    glfs_fd_t *file = rc < 0 ? NULL : glfs_open(volume(), path, O_RDONLY);
    if (file) {
        (void)time_reads(file, SW_REQUEST_BYTES, TIMED_BYTES / SW_REQUEST_BYTES, &rc);
        costs->network_ns = time_reads(file, 1, TIMED_REQUESTS, &rc);
        uint64_t large_ns = time_reads(file, SW_REQUEST_BYTES, TIMED_REQUESTS, &rc);
        costs->network_bytes_per_second =
            SW_REQUEST_BYTES * SW_SECOND_NS / sw_max(sw_sub_sat(large_ns, costs->network_ns), 1000);
        (void)glfs_close(file);
    } else if (rc == 0) {
        rc = sw_check(-1);
    }
    if (volume())
        (void)glfs_unlink(volume(), path);
    return rc < 0 ? rc : 0;
}
