libspillwayd_la_SOURCES += \
	%D%/activity.c %D%/activity.h \
	%D%/brick.c %D%/brick.h \
	%D%/brick_poller.c %D%/brick_poller.h \
	%D%/bypass.c %D%/bypass.h \
	%D%/controller.c %D%/controller.h \
	%D%/dispatch.c %D%/dispatch.h \
	%D%/free_space.c %D%/free_space.h \
	%D%/fsck.c %D%/fsck.h \
	%D%/history.c %D%/history.h \
	%D%/index.c %D%/index.h \
	%D%/pfs_check.c %D%/pfs_check.h \
	%D%/redis_index.c %D%/redis_index.h \
	%D%/redis_thread.c %D%/redis_thread.h \
	%D%/status.c %D%/status.h \
	%D%/task.c %D%/task.h \
	%D%/topology.c %D%/topology.h \
	%D%/trim.c %D%/trim.h
