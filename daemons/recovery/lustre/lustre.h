/*
 * The Lustre back end's parts. It works through a client's mount, and has two ways to recover:
 *
 *   renewal   with the patches, for plain layouts. The lost objects are replaced and filled where
 *             they are, so the substitute is the file itself, and readers go on segment by segment
 *   rebuild   otherwise. The substitute is a new file, which gets the surviving segments last and
 *             then trades layouts with the input
 *
 * A file that has been removed gives -ESRCH.
 */
#ifndef SW_DAEMONS_RECOVERY_LUSTRE_LUSTRE_H
#define SW_DAEMONS_RECOVERY_LUSTRE_LUSTRE_H

#include "daemons/recovery/backend.h"
#include "daemons/recovery/lustre/api.h"
#include "lib/recovery/lustre/striping.h"

#include <fcntl.h>

struct lustre {
    char name[64];
    char instance[64]; /* tells this mount's devices from those of others */
    char *control_directory;
    int control_fd;
    int root_fd;
};

/* Set before any thread starts. */
extern struct lustre lustre;

/* Runs one of Lustre's programs, and logs why if it fails. */
bool lustre_run(const char *const *arguments);

/* ost_monitor.c. An OST is "out" once it has been deactivated. */
void ost_monitor_start(void);
void ost_monitor_stop(void);
bool ost_monitor_is_out(uint32_t ost);
void ost_monitor_count(unsigned *osts, unsigned *out);

/* file.c */
typedef struct lustre_file {
    int fd;
    GBytes *layout;
    GArray *objects; /* of struct sw_object */
    bool is_plain;
    bool is_mirrored;
} lustre_file_t;

/* It must be cleared whatever the result. */
int file_open(struct lustre_file *file, struct sw_gfid id, int flags);
void file_clear(struct lustre_file *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(lustre_file_t, file_clear)

bool file_is_out(const struct lustre_file *file, struct extent extent);
bool file_is_lost(const struct lustre_file *file, struct extent extent); /* or not yet patched */
int file_read(const struct lustre_file *file, void *bytes, size_t length, uint64_t segment);

/* change_detection.c */
int change_detection_inspect(struct input *input, const struct sw_dentry *hint);
int change_detection_prepare(struct input *input);

/* 0, or -EKEYREVOKED if the bytes may no longer be those that the catalog has the sums of. */
int change_detection_confirm(const struct input *input, const struct lustre_file *file);

/* store.c: a directory on each MDT, under /.spillway, for files that are named after inputs. */
#define STORE_REBUILT ".new"

char *store_for(const struct lustre_file *file);

typedef void store_visitor(int directory_fd, const char *name, struct sw_gfid file,
                           const char *suffix, void *context);
int store_each(store_visitor *visit, void *context);

/* renewal.c. It gives -EOPNOTSUPP if the file must be rebuilt. */
int renewal_begin(const struct input *input, const struct lustre_file *file);
int renewal_patch(const struct lustre_file *file, uint64_t segment, const void *bytes,
                  size_t length);
void renewal_discard(struct sw_gfid id);

/* Gives unfinished files their old objects back, where the OSTs have returned with them. */
void renewal_revert_all(void);

/* rebuild.c */
int rebuild_begin(const struct input *input, const struct lustre_file *file,
                  struct sw_gfid *substitute);
int rebuild_finish(const struct input *input, struct sw_gfid substitute);
void rebuild_discard(struct sw_gfid substitute);

/* requests.c */
json_t *lustre_answer(const json_t *request);

#endif
