/*
 * Usage: views FILE PLAIN-COPY SEED ROUNDS
 *
 * Reads FILE through random views and memory types, with each of the interposer's calls. The MPI
 * library reads the same from the copy. Bytes, counts and file pointers must agree.
 */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BLOCKS 40

static unsigned short seed[3];

static int
between(int low, int high)
{
    return low + (int)(nrand48(seed) % (high - low + 1));
}

/* Mostly regular, since only such reads get replicas. */
static MPI_Datatype
make_list(MPI_Datatype item, MPI_Aint extent, int count, int length, int stride)
{
    int lengths[MOST_BLOCKS];
    int places[MOST_BLOCKS];
    MPI_Aint addresses[MOST_BLOCKS];
    MPI_Datatype items[MOST_BLOCKS];
    MPI_Datatype type;
    bool ragged = between(0, 5) == 0;

    for (int i = 0; i < count; i++) {
        lengths[i] = ragged ? between(1, length) : length;
        places[i] = i * stride + 1;
        addresses[i] = places[i] * extent;
        items[i] = item;
    }
    switch (between(0, 4)) {
    case 0:
        MPI_Type_indexed(count, lengths, places, item, &type);
        break;
    case 1:
        MPI_Type_create_hindexed(count, lengths, addresses, item, &type);
        break;
    case 2:
        MPI_Type_create_indexed_block(count, length, places, item, &type);
        break;
    case 3:
        MPI_Type_create_hindexed_block(count, length, addresses, item, &type);
        break;
    default:
        MPI_Type_create_struct(count, lengths, addresses, items, &type);
    }
    return type;
}

static MPI_Datatype
wrap(MPI_Datatype item, int count, int length, int sparseness)
{
    int stride = length * sparseness;
    int order = between(0, 1) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    MPI_Aint lower;
    MPI_Aint extent;
    MPI_Datatype type;
    MPI_Datatype padded;

    MPI_Type_get_extent(item, &lower, &extent);
    switch (between(0, 4)) {
    case 0:
        MPI_Type_vector(count, length, stride, item, &type);
        break;
    case 1:
        MPI_Type_create_hvector(count, length, stride * extent, item, &type);
        break;
    case 2:
        MPI_Type_create_subarray(2, (int[]){count + 2, stride}, (int[]){count, length},
                                 (int[]){1, 1}, order, item, &type);
        break;
    default:
        type = make_list(item, extent, count, length, stride);
    }
    MPI_Type_get_extent(type, &lower, &extent);
    MPI_Type_create_resized(type, 0, lower + extent + 8 * (MPI_Aint)between(1, 9), &padded);
    MPI_Type_free(&type);
    MPI_Type_commit(&padded);
    return padded;
}

static MPI_Datatype
make_view(void)
{
    if (between(0, 2) > 0)
        return wrap(MPI_DOUBLE, between(16, MOST_BLOCKS), between(32, 128), between(16, 64));

    MPI_Datatype inner =
        wrap(MPI_DOUBLE, between(16, MOST_BLOCKS), between(16, 32), between(4, 16));
    MPI_Datatype outer = wrap(inner, 2, between(1, 2), 2);
    MPI_Type_free(&inner);
    return outer;
}

struct outcome {
    double *bytes;
    int count;
    MPI_Offset position;
};

struct trial {
    MPI_Datatype view;
    MPI_Datatype memory;
    MPI_Offset displacement;
    MPI_Offset offset;
    int count;
    int call;
};

static struct outcome
read_with(MPI_File file, const struct trial *trial)
{
    struct outcome outcome = {calloc((size_t)trial->count + 1, 2 * sizeof(double))};
    MPI_Status status;

    MPI_File_set_view(file, trial->displacement, MPI_DOUBLE, trial->view, "native", MPI_INFO_NULL);
    MPI_File_seek(file, trial->offset, MPI_SEEK_SET);
    if (trial->call < 2)
        (trial->call ? MPI_File_read_all : MPI_File_read)(file, outcome.bytes, trial->count,
                                                          trial->memory, &status);
    else
        (trial->call > 2 ? MPI_File_read_at_all : MPI_File_read_at)(
            file, trial->offset, outcome.bytes, trial->count, trial->memory, &status);
    MPI_Get_count(&status, trial->memory, &outcome.count);
    MPI_File_get_position(file, &outcome.position);
    return outcome;
}

static bool
agree(MPI_File file, MPI_File copy, int rank)
{
    struct trial trial = {make_view()};
    int bytes;

    MPI_Type_size(trial.view, &bytes);
    MPI_Type_create_resized(MPI_DOUBLE, 0, 8 * (MPI_Aint)between(1, 2), &trial.memory);
    MPI_Type_commit(&trial.memory);
    trial.displacement = 8 * (MPI_Offset)between(0, 1000) + 4096 * (MPI_Offset)rank;
    trial.offset = between(0, 4) ? bytes / 8 * between(0, 2) : between(0, bytes / 8);
    trial.count = bytes / 8 * between(1, 2);
    trial.call = between(0, 3);

    struct outcome got = read_with(file, &trial);
    struct outcome expected = read_with(copy, &trial);
    bool same = got.count == expected.count && got.position == expected.position &&
                memcmp(got.bytes, expected.bytes, (size_t)trial.count * 2 * sizeof(double)) == 0;
    if (!same)
        (void)fprintf(stderr, "call %d: %d items to %lld, for %d to %lld\n", trial.call, got.count,
                      (long long)got.position, expected.count, (long long)expected.position);
    free(got.bytes);
    free(expected.bytes);
    MPI_Type_free(&trial.view);
    MPI_Type_free(&trial.memory);
    return same;
}

int
main(int argc, char **argv)
{
    MPI_File file;
    MPI_File copy;
    int rank;

    if (argc != 5)
        return 2;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, argv[1], MPI_MODE_RDONLY, MPI_INFO_NULL, &file);
    MPI_File_open(MPI_COMM_WORLD, argv[2], MPI_MODE_RDONLY, MPI_INFO_NULL, &copy);
    /* Any message that the interposer had sent would be taken for this one. */
    seed[1] = rank == 0 ? (unsigned short)strtoul(argv[3], NULL, 10) : 0;
    MPI_Bcast(&seed[1], 1, MPI_UNSIGNED_SHORT, 0, MPI_COMM_WORLD);
    if (seed[1] != strtoul(argv[3], NULL, 10))
        MPI_Abort(MPI_COMM_WORLD, 1);
    for (unsigned long round = 0; round < strtoul(argv[4], NULL, 10); round++) {
        if (!agree(file, copy, rank)) {
            (void)fprintf(stderr, "rank %d differs in round %lu of seed %s\n", rank, round,
                          argv[3]);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    MPI_File_close(&file);
    MPI_File_close(&copy);
    MPI_Finalize();
    return 0;
}
