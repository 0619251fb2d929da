libcli_la_SOURCES += \
	%D%/jobs.c %D%/jobs.h \
	%D%/metrics.c \
	%D%/report.c \
	%D%/timeline.c %D%/timeline.h \
	%D%/top.c \
	%D%/undrained.c \
	%D%/usage.c \
	%D%/why.c
