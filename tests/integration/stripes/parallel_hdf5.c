/* Usage: parallel_hdf5 FILE MIB. Each rank writes its columns of one dataset, in both modes. */
#include <hdf5.h>
#include <stdint.h>
#include <stdlib.h>

#define COLUMNS 131072 /* a row has 1 MiB */
#define ROWS_AT_ONCE 8

static hid_t
checked(hid_t result)
{
    if (result < 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    return result;
}

int
main(int count, char **arguments)
{
    int rank;
    int ranks;

    MPI_Init(&count, &arguments);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);

    hsize_t whole[] = {strtoul(arguments[2], NULL, 10), COLUMNS};
    hsize_t part[] = {ROWS_AT_ONCE, COLUMNS / (hsize_t)ranks};
    hid_t access = checked(H5Pcreate(H5P_FILE_ACCESS));
    hid_t transfer = checked(H5Pcreate(H5P_DATASET_XFER));
    checked(H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL));

    hid_t file = checked(H5Fcreate(arguments[1], H5F_ACC_TRUNC, H5P_DEFAULT, access));
    hid_t space = checked(H5Screate_simple(2, whole, NULL));
    hid_t memory = checked(H5Screate_simple(2, part, NULL));
    hid_t dataset = checked(
        H5Dcreate2(file, "field", H5T_STD_U64LE, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    static uint64_t values[ROWS_AT_ONCE * COLUMNS];

    for (hsize_t row = 0; row < whole[0]; row += ROWS_AT_ONCE) {
        hsize_t start[] = {row, (hsize_t)rank * part[1]};

        for (hsize_t i = 0; i < part[0] * part[1]; i++)
            values[i] = (row + i / part[1]) * COLUMNS + start[1] + i % part[1] + 1;
        checked(H5Pset_dxpl_mpio(transfer, row / ROWS_AT_ONCE % 2 ? H5FD_MPIO_COLLECTIVE
                                                                  : H5FD_MPIO_INDEPENDENT));
        checked(H5Sselect_hyperslab(space, H5S_SELECT_SET, start, NULL, part, NULL));
        checked(H5Dwrite(dataset, H5T_NATIVE_UINT64, memory, space, transfer, values));
    }
    checked(H5Dclose(dataset));
    checked(H5Fclose(file));
    return MPI_Finalize();
}
