XLATOR_LDFLAGS = -module -avoid-version -Wl,-z,defs -export-symbols-regex '^(xlator_api|sw_translator)$$'

noinst_LTLIBRARIES += libxlator.la
libxlator_la_LIBADD = libcommon.la -lglusterfs -ldl
libxlator_la_SOURCES = \
	%D%/calls.c %D%/calls.h \
	%D%/endpoint.c %D%/endpoint.h \
	%D%/gluster.c %D%/gluster.h \
	%D%/options.c %D%/options.h \
	%D%/queries.c %D%/queries.h \
	%D%/stripe_messages.h \
	%D%/thread_pool.c %D%/thread_pool.h \
	%D%/timer.c %D%/timer.h \
	%D%/volume_snapshots.c %D%/volume_snapshots.h

# Defines xlator_api, from the sw_translator of the module that links it.
noinst_LTLIBRARIES += libtranslator.la
libtranslator_la_SOURCES = %D%/translator.c %D%/translator.h

noinst_PROGRAMS += print-options
print_options_LDADD = -ldl
print_options_SOURCES = %D%/print_options.c

.PHONY: options.md
options.md: print-options $(xlator_LTLIBRARIES)
	./print-options .libs/tier.so .libs/scheduler.so .libs/resilience.so .libs/layout.so >$(srcdir)/docs/reference/$@
