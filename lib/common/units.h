/* Sizes, rates and durations as people type and read them. */
#ifndef SW_COMMON_UNITS_H
#define SW_COMMON_UNITS_H

#include <stdint.h>

/*
 * Each returns 0, -EINVAL or -ERANGE, and writes its result only on success. Case and blanks
 * around the unit do not matter. 10G, 10GB and 10GiB all mean 10 * 2^30, as they do to fio.
 */
int sw_parse_size(const char *text, uint64_t *bytes);
int sw_parse_rate(const char *text, uint64_t *bytes_per_second); /* a size, with or without /s */
int sw_parse_duration(const char *text, uint64_t *ns);           /* bare numbers are seconds */
int sw_parse_percent(const char *text, uint64_t *percent);
int sw_parse_count(const char *text, uint64_t *count);

/* For stored text: a space and then digits. Returns what follows, or NULL; and passes NULL on. */
const char *sw_parse_field(const char *text, uint64_t most, uint64_t *value);

struct sw_size_text {
    char text[16];
};

/* "1.5 GiB". Returned by value, so that several fit in one printf. */
struct sw_size_text sw_size_text(uint64_t bytes);

/* "1.5 h", in a unit that sw_parse_duration reads. */
struct sw_size_text sw_duration_text(double seconds);

#endif
