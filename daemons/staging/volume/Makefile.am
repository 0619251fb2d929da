libstaged_la_SOURCES += \
	%D%/deletions.c \
	%D%/metadata.c \
	%D%/scan.c \
	%D%/server_choice.c \
	%D%/spool.c \
	%D%/store.c \
	%D%/volume.h
