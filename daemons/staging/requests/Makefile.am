libstaged_la_SOURCES += \
	%D%/admin.c \
	%D%/get.c \
	%D%/put.c \
	%D%/session.c %D%/session.h
