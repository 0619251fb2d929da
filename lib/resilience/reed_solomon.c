#include "lib/resilience/reed_solomon.h"

#include <ctype.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <isa-l/erasure_code.h>
#include <stdlib.h>
#include <string.h>

#define MATRIX_BYTES (SW_MAX_SHARDS * SW_MAX_SHARDS)
#define TABLE_BYTES 32 /* for each coefficient */

static const char *
take_number(const char *text, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");

    *number = digits <= 2 ? (unsigned)strtoul(text, NULL, 10) : 0;
    return text + digits;
}

int
sw_code_parse(const char *text, struct sw_code *code)
{
    char plain[16] = "";
    size_t length = 0;
    unsigned first;
    unsigned second;

    for (const char *at = text; *at; at++) {
        bool splits_number = at > text && isspace((unsigned char)at[-1]) &&
                             isdigit((unsigned char)*at) && length > 0 &&
                             isdigit((unsigned char)plain[length - 1]);
        if (length == sizeof(plain) - 1 || splits_number)
            return -EINVAL;
        if (!isspace((unsigned char)*at))
            plain[length++] = (char)tolower((unsigned char)*at);
    }
    if (strcmp(plain, "never") == 0 || strcmp(plain, "never-encode") == 0) {
        *code = (struct sw_code){0};
        return 0;
    }

    const char *at = plain + (strncmp(plain, "rs", 2) == 0 ? 2 : 0);
    bool bracketed = *at == '(';
    at = take_number(at + bracketed, &first);
    char sign = *at;
    if ((sign != ',' && sign != '+') ||
        strcmp(take_number(at + 1, &second), bracketed ? ")" : "") != 0)
        return -EINVAL;

    struct sw_code parsed = {.n = (uint8_t)(sign == '+' ? first + second : first),
                             .k = (uint8_t)(sign == '+' ? first : second)};
    if (!sw_code_is_valid(parsed))
        return -ERANGE;
    *code = parsed;
    return 0;
}

struct sw_code_text
sw_code_text(struct sw_code code)
{
    struct sw_code_text result = {"never"};

    if (code.n > 0)
        (void)sw_format(result.text, sizeof(result.text), "RS(%u,%u)", code.n, code.k);
    return result;
}

/* Any k rows of a Cauchy matrix can be inverted, which is not so for ISA-L's other matrix. */
void
sw_encode(struct sw_code code, void *shards, uint32_t shard_bytes)
{
    uint8_t matrix[MATRIX_BYTES];
    uint8_t tables[MATRIX_BYTES * TABLE_BYTES];
    uint8_t *each[SW_MAX_SHARDS];

    for (size_t i = 0; i < code.n; i++)
        each[i] = (uint8_t *)shards + i * shard_bytes;
    gf_gen_cauchy1_matrix(matrix, code.n, code.k);
    ec_init_tables(code.k, (int)sw_parity(code), &matrix[(size_t)code.k * code.k], tables);
    ec_encode_data((int)shard_bytes, code.k, (int)sw_parity(code), tables, each, &each[code.k]);
}

int
sw_decode(struct sw_code code, const uint8_t *indexes, uint8_t **sources, unsigned wanted,
          void *result, uint32_t length)
{
    uint8_t matrix[MATRIX_BYTES];
    uint8_t rows[MATRIX_BYTES];
    uint8_t inverse[MATRIX_BYTES];
    uint8_t tables[SW_MAX_SHARDS * TABLE_BYTES];
    uint8_t *target = result;
    size_t k = code.k;

    gf_gen_cauchy1_matrix(matrix, code.n, code.k);
    for (size_t i = 0; i < k; i++)
        memcpy(&rows[i * k], &matrix[indexes[i] * k], k);
    if (gf_invert_matrix(rows, inverse, code.k) != 0)
        return -EINVAL;
    ec_init_tables(code.k, 1, &inverse[wanted * k], tables);
    ec_encode_data((int)length, code.k, 1, tables, sources, &target);
    return 0;
}

uint64_t
sw_content_hash(uint64_t so_far, const void *bytes, size_t length)
{
    return crc64_ecma_refl(so_far, bytes, length);
}
