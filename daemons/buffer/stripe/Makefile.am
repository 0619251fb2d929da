spillway_mover_SOURCES += \
	%D%/assemble.c \
	%D%/place.c \
	%D%/removal.c \
	%D%/stripes.h \
	%D%/survey.c %D%/survey.h
