libcli_la_SOURCES += \
	%D%/attributes.c %D%/attributes.h \
	%D%/commands.c \
	%D%/copy.c %D%/copy.h \
	%D%/files.c %D%/files.h \
	%D%/item.h \
	%D%/merge.c %D%/merge.h \
	%D%/partial.c %D%/partial.h \
	%D%/pfs_files.c %D%/pfs_files.h \
	%D%/sources.c %D%/sources.h
