libcli_la_SOURCES += \
	%D%/admission.c \
	%D%/copies.c %D%/copies.h \
	%D%/directives.c %D%/directives.h \
	%D%/job.c %D%/job.h \
	%D%/merge.c %D%/merge.h \
	%D%/node.c \
	%D%/output.c %D%/output.h \
	%D%/steps.c
