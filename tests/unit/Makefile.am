TESTS = $(check_PROGRAMS)
AM_TESTS_ENVIRONMENT = CMOCKA_MESSAGE_OUTPUT=TAP; export CMOCKA_MESSAGE_OUTPUT;
EXTRA_DIST += %D%/unit.h %D%/translator.h %D%/buffer/pfs.h
LDADD = libprogram.la $(CMOCKA_LIBS)

include %D%/buffer/Makefile.am
include %D%/cli/Makefile.am
include %D%/layout/Makefile.am
include %D%/recovery/Makefile.am
include %D%/replay/Makefile.am
include %D%/resilience/Makefile.am
include %D%/scheduler/Makefile.am
include %D%/staging/Makefile.am
include %D%/system/Makefile.am
include %D%/tier/Makefile.am
