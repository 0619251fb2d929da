libspillwayd_la_SOURCES += \
	%D%/activity.c %D%/activity.h \
	%D%/brick.c %D%/brick.h \
	%D%/brick_poller.c %D%/brick_poller.h \
	%D%/bypass.c %D%/bypass.h \
	%D%/catalog.c %D%/catalog.h \
	%D%/controller.c %D%/controller.h \
	%D%/dispatch.c %D%/dispatch.h \
	%D%/free_space.c %D%/free_space.h \
	%D%/fsck.c %D%/fsck.h \
	%D%/fsck_progress.c %D%/fsck_progress.h \
	%D%/history.c %D%/history.h \
	%D%/id_table.h \
	%D%/index.c %D%/index.h \
	%D%/inode_table.c %D%/inode_table.h \
	%D%/owners.c %D%/owners.h \
	%D%/pfs_check.c %D%/pfs_check.h \
	%D%/postponed.c %D%/postponed.h \
	%D%/redis_index.c %D%/redis_index.h \
	%D%/redis_thread.c %D%/redis_thread.h \
	%D%/relay.c %D%/relay.h \
	%D%/role.c %D%/role.h \
	%D%/scanner.c %D%/scanner.h \
	%D%/status.c %D%/status.h \
	%D%/task.c %D%/task.h \
	%D%/topology.c %D%/topology.h \
	%D%/trim.c %D%/trim.h \
	%D%/undrained.c %D%/undrained.h
