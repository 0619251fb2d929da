libcli_la_SOURCES += \
	%D%/coherence.c %D%/coherence.h \
	%D%/exempt.c \
	%D%/fsck.c \
	%D%/job.c \
	%D%/job_options.c %D%/job_options.h \
	%D%/orphans.c %D%/orphans.h \
	%D%/pin.c \
	%D%/plan.c %D%/plan.h \
	%D%/profile.c %D%/profile.h \
	%D%/restore.c \
	%D%/tiering.c \
	%D%/where.c
