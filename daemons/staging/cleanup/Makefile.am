libstaged_la_SOURCES += \
	%D%/cleanup.h \
	%D%/overwritten.c \
	%D%/retention.c
