libcli_la_SOURCES += \
	%D%/encoders.c %D%/encoders.h \
	%D%/feature.c \
	%D%/protect.c \
	%D%/queries.c %D%/queries.h \
	%D%/salvage.c \
	%D%/scrub.c
