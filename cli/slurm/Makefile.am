libcli_la_SOURCES += \
	%D%/admission.c \
	%D%/copies.c %D%/copies.h \
	%D%/directives.c %D%/directives.h \
	%D%/earlier.c %D%/earlier.h \
	%D%/job.c %D%/job.h \
	%D%/messages.c %D%/messages.h \
	%D%/node.c \
	%D%/output.c %D%/output.h \
	%D%/pattern.c %D%/pattern.h \
	%D%/steps.c
