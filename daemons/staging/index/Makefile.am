libstaged_la_SOURCES += \
	%D%/barrier.c \
	%D%/events.c \
	%D%/index.c \
	%D%/index.h \
	%D%/membership.c \
	%D%/publisher.c \
	%D%/signature.c
