librecoverd_la_SOURCES += \
	%D%/api.c %D%/api.h \
	%D%/change_detection.c \
	%D%/file.c \
	%D%/lustre.c %D%/lustre.h \
	%D%/ost_monitor.c \
	%D%/rebuild.c \
	%D%/renewal.c \
	%D%/requests.c \
	%D%/store.c
