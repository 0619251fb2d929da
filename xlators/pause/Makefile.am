xlator_LTLIBRARIES += pause.la
pause_la_LDFLAGS = $(XLATOR_LDFLAGS)
pause_la_LIBADD = libtranslator.la libxlator.la
pause_la_SOURCES = %D%/pause.c
dist_filter_SCRIPTS += %D%/spillway-restart
