libcli_la_SOURCES += \
	%D%/copier.c %D%/copier.h \
	%D%/feature.c \
	%D%/input.c %D%/input.h \
	%D%/recover.c \
	%D%/scan.c \
	%D%/shell_script.c %D%/shell_script.h \
	%D%/source.c \
	%D%/stage_in.c \
	%D%/transfers.c %D%/transfers.h
