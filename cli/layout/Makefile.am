libcli_la_SOURCES += \
	%D%/commands.c \
	%D%/feature.c
