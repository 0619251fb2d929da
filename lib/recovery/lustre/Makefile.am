librecovery_la_SOURCES += \
	%D%/client_auth.c %D%/client_auth.h \
	%D%/fid.c %D%/fid.h \
	%D%/striping.c %D%/striping.h
