libcli_la_SOURCES += \
	%D%/arrays.c \
	%D%/common.c %D%/common.h \
	%D%/service.c \
	%D%/variables.c
