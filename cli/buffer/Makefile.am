libcli_la_SOURCES += \
	%D%/exempt.c \
	%D%/feature.c \
	%D%/fsck.c \
	%D%/job.c \
	%D%/job_options.c %D%/job_options.h \
	%D%/orphans.c %D%/orphans.h \
	%D%/parts.c %D%/parts.h \
	%D%/pfs.c %D%/pfs.h \
	%D%/pin.c \
	%D%/plan.c %D%/plan.h \
	%D%/prefetch.c \
	%D%/refresh.c \
	%D%/relay.c %D%/relay.h \
	%D%/requests.c %D%/requests.h \
	%D%/restore.c \
	%D%/status.c %D%/status.h \
	%D%/stripes.c %D%/stripes.h \
	%D%/tiering.c %D%/tiering.h \
	%D%/where.c
