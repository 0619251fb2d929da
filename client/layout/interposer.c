/*
 * Preloaded into an MPI program, this tells the bricks each read's pattern, and serves the read
 * from a replica if there is one. Whatever it does not understand goes to the MPI library as it
 * came.
 */
#include "client/layout/datatype.h"
#include "client/layout/replica_reader.h"
#include "lib/common/io.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define HASH_MULTIPLIER UINT64_C(0x9e3779b97f4a7c15)

/* One that is open for reading alone. */
struct file {
    struct file *next;
    MPI_File handle;
    struct sw_source source;
    _Atomic bool is_deaf;   /* its volume takes no notes */
    _Atomic uint64_t group; /* of the last collective call; all ranks count alike */

    struct sw_shape *view; /* NULL if it is of no use */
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

    pthread_mutex_lock(&files_lock);
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    struct file *file = *link;
    if (file && remove)
        *link = file->next;
    pthread_mutex_unlock(&files_lock);
    return file;
}

static void
free_file(struct file *file)
{
    if (file) {
        sw_source_close(&file->source);
        sw_shape_free(file->view);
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
    bool opened = file && sw_source_open(&file->source, filename);
    int rc = PMPI_File_open(comm, filename, amode, info, fh);

    /* If another file has taken the name meanwhile, the MPI library may have opened that one. */
    if (rc != MPI_SUCCESS || !opened || !sw_source_has_name(&file->source, filename)) {
        free_file(file);
        return rc;
    }
    file->handle = *fh;
    file->group = first_group(comm);
    pthread_mutex_lock(&files_lock);
    file->next = files;
    files = file;
    pthread_mutex_unlock(&files_lock);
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
        bool is_of_use = rc == MPI_SUCCESS && disp >= 0 && strcmp(datarep, "native") == 0 &&
                         PMPI_Type_size_x(etype, &unit_bytes) == MPI_SUCCESS && unit_bytes > 0;

        sw_shape_free(file->view);
        file->view = is_of_use ? sw_shape_of(filetype) : NULL;
        file->displacement = (uint64_t)disp;
        file->unit_bytes = (uint64_t)unit_bytes;
    }
    return rc;
}

static int
pass_on(const struct call *call, int count, MPI_Status *status)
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

    return file->view && !file->is_deaf && !sw_shape_is_plain(file->view) && call->count > 0 &&
           call->type != MPI_DATATYPE_NULL &&
           (call->offset || PMPI_File_get_position(call->handle, &position) == MPI_SUCCESS) &&
           PMPI_Type_size_x(call->type, &item_bytes) == MPI_SUCCESS &&
           !__builtin_mul_overflow(item_bytes, call->count, &bytes) &&
           !__builtin_mul_overflow(position, file->unit_bytes, &skip) &&
           bytes % file->unit_bytes == 0 &&
           sw_shape_pattern(file->view, file->displacement, skip, bytes, pattern) &&
           sw_pattern_blocks(pattern) >= SW_LEAST_BLOCKS;
}

struct scattering {
    const char *from;
    uintptr_t to; /* which is 0 for MPI_BOTTOM */
};

static bool
scatter(int64_t offset, uint64_t length, void *context)
{
    struct scattering *scattering = context;

    memcpy((void *)(scattering->to + (uintptr_t)offset), scattering->from, length);
    scattering->from += length;
    return true;
}

static int
read_replica(const struct file *file, const struct call *call, char *answer, uint64_t bytes)
{
    struct sw_shape *memory = sw_shape_of(call->type);
    bool is_plain = memory && sw_shape_is_plain(memory);
    char *packed = memory && !is_plain ? malloc(bytes) : NULL;
    int rc = is_plain || packed ? sw_source_read_parts(&file->source, answer,
                                                       is_plain ? call->buffer : packed, bytes)
                                : -EXDEV;

    if (rc == 0 && packed)
        (void)sw_shape_walk(memory, 0, bytes, scatter,
                            &(struct scattering){packed, (uintptr_t)call->buffer});
    free(packed);
    sw_shape_free(memory);
    return rc;
}

/* Other ranks may still need the collective call, so this one joins it and asks for nothing. */
static int
finish_served(const struct file *file, const struct call *call, uint64_t bytes)
{
    int rc = call->is_collective ? pass_on(call, 0, MPI_STATUS_IGNORE) : MPI_SUCCESS;

    if (rc == MPI_SUCCESS && !call->offset)
        rc = PMPI_File_seek(call->handle, (MPI_Offset)(bytes / file->unit_bytes), MPI_SEEK_CUR);
    if (rc == MPI_SUCCESS && call->status != MPI_STATUS_IGNORE) {
        (void)PMPI_Status_set_cancelled(call->status, 0);
        rc = PMPI_Status_set_elements_x(call->status, MPI_BYTE, (MPI_Count)bytes);
    }
    return rc;
}

static int
perform(const struct call *call)
{
    struct file *file = find_file(call->handle, false);
    struct sw_note note = {SW_NOTE_BEGIN, file && call->is_collective ? ++file->group : 0};
    char answer[SW_NOTE_ANSWER_BYTES];

    if (!file || !find_pattern(file, call, &note.pattern))
        return pass_on(call, call->count, call->status);
    if (!sw_source_tell(&file->source, &note, answer)) {
        file->is_deaf = true;
        return pass_on(call, call->count, call->status);
    }

    uint64_t bytes = sw_pattern_bytes(&note.pattern);
    uint64_t start_ns = sw_now_ns();
    int served = answer[1] == ' ' ? read_replica(file, call, answer, bytes) : -EXDEV;
    if (served < 0 && served != -EXDEV) {
        note.kind = SW_NOTE_PARTS_FAILED;
        (void)sw_source_tell(&file->source, &note, answer);
    }
    int rc = served == 0 ? MPI_SUCCESS : pass_on(call, call->count, call->status);
    note.kind = served == 0 ? SW_NOTE_READ_PARTS : SW_NOTE_READ_FILE;
    note.took_ns = sw_min(sw_now_ns() - start_ns, SW_DAY_NS);
    (void)sw_source_tell(&file->source, &note, answer);
    return served == 0 ? finish_served(file, call, bytes) : rc;
}

int
MPI_File_read(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    return perform(&(struct call){fh, NULL, buf, count, datatype, status, false});
}

int
MPI_File_read_all(MPI_File fh, void *buf, int count, MPI_Datatype datatype, MPI_Status *status)
{
    return perform(&(struct call){fh, NULL, buf, count, datatype, status, true});
}

int
MPI_File_read_at(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                 MPI_Status *status)
{
    return perform(&(struct call){fh, &offset, buf, count, datatype, status, false});
}

int
MPI_File_read_at_all(MPI_File fh, MPI_Offset offset, void *buf, int count, MPI_Datatype datatype,
                     MPI_Status *status)
{
    return perform(&(struct call){fh, &offset, buf, count, datatype, status, true});
}
