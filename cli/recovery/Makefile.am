libcli_la_SOURCES += \
	%D%/feature.c \
	%D%/input.c %D%/input.h \
	%D%/recover.c \
	%D%/scan.c \
	%D%/shell_script.c %D%/shell_script.h \
	%D%/source.c \
	%D%/transfers.c %D%/transfers.h
