/*
 * Preloaded into an MPI program, this tells the bricks each read's pattern, and serves the read
 * from a replica if there is one. Any call that it does not support goes to the MPI library
 * unchanged.
 */
#include "client/layout/datatype.h"
#include "client/layout/replica_reader.h"
#include "lib/common/io.h"
#include "lib/common/lock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* A file that is open read-only. */
struct file {
    struct file *next;
    MPI_File handle;
    struct replica_reader reader;
    _Atomic bool hints_unsupported; /* its volume has no layout translator */
    _Atomic uint64_t group;         /* of the last collective call; all ranks count alike */

    struct datatype *view; /* NULL if the view is not supported */
    uint64_t displacement;
    uint64_t unit_bytes;
};

struct call {
    MPI_File handle;
    const MPI_Offset *offset; /* NULL for the file pointer */
    void *buffer;
    int count;
    MPI_Datatype type;
    MPI_Status *status;
    bool is_collective;
};

static pthread_mutex_t files_lock = PTHREAD_MUTEX_INITIALIZER;
static struct file *files;

static struct file *
find_file(MPI_File handle, bool remove)
{
    struct file **link = &files;

    SW_LOCK_SCOPE(&files_lock);
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    struct file *file = *link;
    if (file && remove)
        *link = file->next;
    return file;
}

static void
free_file(struct file *file)
{
    if (file) {
        replica_reader_close(&file->reader);
        datatype_free(file->view);
    }
    free(file);
}

/*
 * A number that the ranks of a communicator agree on without a message, since a rank that has not
 * preloaded this library would take such a message for one of the program's.
 */
static uint64_t
first_group(MPI_Comm comm)
{
    static const char *const launch[] = {"SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE",
                                         "PMI_JOBID",    "FLUX_JOB_ID",   "PALS_APID"};
    MPI_Group ours;
    MPI_Group world;
    int leader = 0;
    int size = 0;
    int has_world = 0;

    (void)PMPI_Comm_size(comm, &size);
    if (PMPI_Initialized(&has_world) == MPI_SUCCESS && has_world &&
        PMPI_Comm_group(comm, &ours) == MPI_SUCCESS) {
        if (PMPI_Comm_group(MPI_COMM_WORLD, &world) == MPI_SUCCESS) {
            (void)PMPI_Group_translate_ranks(ours, 1, (int[]){0}, world, &leader);
            (void)PMPI_Group_free(&world);
        }
        (void)PMPI_Group_free(&ours);
    }
    uint64_t hash = ((uint64_t)size << 32 | (uint32_t)leader) * HASH_MULTIPLIER;
    for (size_t i = 0; i < SW_COUNT(launch); i++) {
        for (const char *text = getenv(launch[i]); text && *text; text++)
            hash = (hash + (unsigned char)*text) * HASH_MULTIPLIER;
    }
    return hash >> 2;
}

int
MPI_File_open(MPI_Comm comm, const char *filename, int amode, MPI_Info info, MPI_File *fh)
{
    struct file *file = filename && (amode & MPI_MODE_RDONLY) ? calloc(1, sizeof(*file)) : NULL;
    bool opened = file && replica_reader_open(&file->reader, filename);
    int rc = PMPI_File_open(comm, filename, amode, info, fh);

    /* If another file has taken the name meanwhile, the MPI library may have opened that one. */
    if (rc != MPI_SUCCESS || !opened || !replica_reader_has_name(&file->reader, filename)) {
        free_file(file);
        return rc;
    }
    file->handle = *fh;
    file->group = first_group(comm);
    SW_LOCK_SCOPE(&files_lock);
    file->next = files;
    files = file;
    return rc;
}

int
MPI_File_close(MPI_File *fh)
{
    free_file(fh ? find_file(*fh, true) : NULL);
    return PMPI_File_close(fh);
}

int
MPI_File_set_view(MPI_File fh, MPI_Offset disp, MPI_Datatype etype, MPI_Datatype filetype,
                  const char *datarep, MPI_Info info)
{
    int rc = PMPI_File_set_view(fh, disp, etype, filetype, datarep, info);
    struct file *file = find_file(fh, false);
    MPI_Count unit_bytes = 0;

    if (file) {
        bool is_supported = rc == MPI_SUCCESS && disp >= 0 && strcmp(datarep, "native") == 0 &&
                            PMPI_Type_size_x(etype, &unit_bytes) == MPI_SUCCESS && unit_bytes > 0;

        datatype_free(file->view);
        file->view = is_supported ? datatype_decode(filetype) : NULL;
        file->displacement = (uint64_t)disp;
        file->unit_bytes = (uint64_t)unit_bytes;
    }
    return rc;
}

static int
read_with_library(const struct call *call, int count, MPI_Status *status)
{
    if (call->offset)
        return (call->is_collective ? PMPI_File_read_at_all : PMPI_File_read_at)(
            call->handle, *call->offset, call->buffer, count, call->type, status);
    return (call->is_collective ? PMPI_File_read_all : PMPI_File_read)(call->handle, call->buffer,
                                                                       count, call->type, status);
}

static bool
find_pattern(const struct file *file, const struct call *call, struct sw_pattern *pattern)
{
    MPI_Offset position = call->offset ? *call->offset : 0;
    MPI_Count item_bytes;
    uint64_t bytes;
    uint64_t skip;

    return file->view && !file->hints_unsupported && !datatype_is_contiguous(file->view) &&
           call->count > 0 && call->type != MPI_DATATYPE_NULL &&
           (call->offset || PMPI_File_get_position(call->handle, &position) == MPI_SUCCESS) &&
           PMPI_Type_size_x(call->type, &item_bytes) == MPI_SUCCESS &&
           !__builtin_mul_overflow(item_bytes, call->count, &bytes) &&
           !__builtin_mul_overflow(position, file->unit_bytes, &skip) &&
           bytes % file->unit_bytes == 0 &&
           datatype_to_pattern(file->view, file->displacement, skip, bytes, pattern) &&
           sw_pattern_blocks(pattern) >= SW_PATTERN_MIN_BLOCKS;
}

struct scatter_state {
    const char *from;
    uintptr_t to; /* 0 for MPI_BOTTOM */
};

static bool
scatter(int64_t offset, uint64_t length, void *context)
{
    struct scatter_state *state = context;

    memcpy((void *)(state->to + (uintptr_t)offset), state->from, length);
    state->from += length;
    return true;
}

static int
read_replica(const struct file *file, const struct call *call, char *answer, uint64_t bytes)
{
    struct datatype *memory = datatype_decode(call->type);
    bool is_contiguous = memory && datatype_is_contiguous(memory);
    char *packed = memory && !is_contiguous ? malloc(bytes) : NULL;
    int rc = is_contiguous || packed
                 ? replica_reader_read_parts(&file->reader, answer,
                                             is_contiguous ? call->buffer : packed, bytes)
                 : -EXDEV;

    if (rc == 0 && packed)
        (void)datatype_walk(memory, 0, bytes, scatter,
                            &(struct scatter_state){packed, (uintptr_t)call->buffer});
    free(packed);
    datatype_free(memory);
    return rc;
}

/* Other ranks may still need the collective call, so this one joins it and asks for nothing. */
static int
finish_served(const struct file *file, const struct call *call, uint64_t bytes)
{
    int rc = call->is_collective ? read_with_library(call, 0, MPI_STATUS_IGNORE) : MPI_SUCCESS;

    if (rc == MPI_SUCCESS && !call->offset)
        rc = PMPI_File_seek(call->handle, (MPI_Offset)(bytes / file->unit_bytes), MPI_SEEK_CUR);
    if (rc == MPI_SUCCESS && call->status != MPI_STATUS_IGNORE) {
        (void)PMPI_Status_set_cancelled(call->status, 0);
        rc = PMPI_Status_set_elements_x(call->status, MPI_BYTE, (MPI_Count)bytes);
    }
    return rc;
}

static int
read_view(const struct call *call)
{
    struct file *file = find_file(call->handle, false);
    struct sw_hint hint = {SW_HINT_BEGIN, file && call->is_collective ? ++file->group : 0};
    char answer[SW_HINT_ANSWER_BYTES];

    if (!file || !find_pattern(file, call, &hint.pattern))
        return read_with_library(call, call->count, call->status);
    if (!replica_reader_send_hint(&file->reader, &hint, answer)) {
        file->hints_unsupported = true;
        return read_with_library(call, call->count, call->status);
    }

    uint64_t bytes = sw_pattern_bytes(&hint.pattern);
    uint64_t start_ns = sw_now_ns();
    int served = answer[1] == ' ' ? read_replica(file, call, answer, bytes) : -EXDEV;
    if (served < 0 && served != -EXDEV) {
        hint.kind = SW_HINT_PARTS_FAILED;
        (void)replica_reader_send_hint(&file->reader, &hint, answer);
    }
    int rc = served == 0 ? MPI_SUCCESS : read_with_library(call, call->count, call->status);
    hint.kind = served == 0 ? SW_HINT_READ_PARTS : SW_HINT_READ_FILE;
    hint.took_ns = sw_min(sw_now_ns() - start_ns, SW_DAY_NS);
    (void)replica_reader_send_hint(&file->reader, &hint, answer);
    return served == 0 ? finish_served(file, call, bytes) : rc;
}

int
MPI_File_read(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    return read_view(&(struct call){fh, NULL, buf, count, datatype, status, false});
}

int
MPI_File_read_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    return read_view(&(struct call){fh, NULL, buf, count, datatype, status, true});
}

int
MPI_File_read_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                 MPI_Status *status)
{
    return read_view(&(struct call){fh, &offset, buf, count, datatype, status, false});
}

int
MPI_File_read_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                     MPI_Status *status)
{
    return read_view(&(struct call){fh, &offset, buf, count, datatype, status, true});
}
