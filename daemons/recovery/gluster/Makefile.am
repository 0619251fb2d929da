librecoverd_la_SOURCES += \
	%D%/gluster.c %D%/gluster.h \
	%D%/layout.c \
	%D%/pfs_copy.c \
	%D%/reports.c \
	%D%/restore.c \
	%D%/substitute.c
