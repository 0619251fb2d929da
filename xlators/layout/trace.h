/*
 * The recent reads of each process in each file, compressed into evenly spaced runs. When the trace
 * is full, the processes that read longest ago are evicted.
 */
#ifndef SW_XLATORS_LAYOUT_TRACE_H
#define SW_XLATORS_LAYOUT_TRACE_H

#include "xlators/layout/layout.h"

struct trace *trace_create(void);
void trace_destroy(struct trace *trace);

/* An access with the caller's node and pid, and the present time. */
struct sw_access trace_access(const call_frame_t *frame);

void trace_add(struct trace *trace, struct sw_gfid gfid, const struct sw_access *access);

/* Ignores the process's reads until its next MPI-IO access, since they only carry that out. */
void trace_ignore_reads(struct trace *trace, struct sw_gfid gfid, const struct sw_access *caller);

void trace_forget(struct trace *trace, struct sw_gfid gfid);

/* Each process's accesses in order, the latest reader first. The caller frees them. */
struct sw_access *trace_copy(struct trace *trace, struct sw_gfid gfid, size_t *count);

/* Reports each file that a process has finished reading in many blocks, once. */
void trace_report(struct trace *trace, struct sw_layout_report *report);

#endif
