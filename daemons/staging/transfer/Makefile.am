libstaged_la_SOURCES += \
	%D%/receiver.c \
	%D%/sender.c \
	%D%/transfer.h
