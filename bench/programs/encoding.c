/*
 * encoding CODE
 *
 * Prints the MiB/s at which one chunk is encoded: by Spillway; by ISA-L alone, with its tables made
 * beforehand; and by Spillway with the hash and checksums that an encoder adds. They take turns.
 */
#include "lib/resilience/reed_solomon.h"

#include <isa-l/erasure_code.h>
#include <stdio.h>
#include <stdlib.h>

#define TURNS 300
#define WAYS 3

int
main(int argc, char **argv)
{
    static uint8_t matrix[SW_MAX_SHARDS * SW_MAX_SHARDS];
    static uint8_t tables[sizeof(matrix) * 32];
    uint8_t *each[SW_MAX_SHARDS];
    uint64_t spent_ns[WAYS] = {0};
    struct sw_code code = {0};

    if (argc != 2 || sw_code_parse(argv[1], &code) < 0 || code.n == 0) {
        (void)fputs("Usage: encoding CODE\n", stderr);
        return 2;
    }
    uint32_t length = sw_shard_bytes(code, SW_CODING_CHUNK_BYTES);
    uint8_t *shards = aligned_alloc(SW_PAGE_BYTES, sw_parity_group_buffer_bytes(code));
    if (!shards)
        return 1;
    for (size_t i = 0; i < sw_parity_group_buffer_bytes(code); i++)
        shards[i] = (uint8_t)(i * i >> 7);
    for (size_t i = 0; i < code.n; i++)
        each[i] = shards + i * length;
    gf_gen_cauchy1_matrix(matrix, code.n, code.k);
    ec_init_tables(code.k, (int)sw_parity(code), &matrix[(size_t)code.k * code.k], tables);

    for (unsigned turn = 0; turn < TURNS * WAYS; turn++) {
        uint64_t start_ns = sw_now_ns();

        if (turn % WAYS == 1)
            ec_encode_data((int)length, code.k, (int)sw_parity(code), tables, each, &each[code.k]);
        else
            sw_encode(code, shards, length);
        if (turn % WAYS == 2) {
            (void)sw_content_hash(0, shards, SW_CODING_CHUNK_BYTES);
            (void)sw_crc(0, shards, sw_parity_group_buffer_bytes(code));
        }
        spent_ns[turn % WAYS] += sw_now_ns() - start_ns;
    }
    for (size_t i = 0; i < WAYS; i++)
        printf("%f\n",
               TURNS * (double)SW_CODING_CHUNK_BYTES / (double)SW_MIB / sw_seconds(spent_ns[i]));
    free(shards);
    return 0;
}
