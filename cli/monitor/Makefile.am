libcli_la_SOURCES += \
	%D%/metrics.c \
	%D%/report.c \
	%D%/timeline.c %D%/timeline.h \
	%D%/top.c
