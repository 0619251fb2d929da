EXTRA_DIST += %D%/patterns.h
check_PROGRAMS += \
	%D%/test_analysis \
	%D%/test_layout \
	%D%/test_store \
	%D%/test_trace
%C%_test_analysis_LDADD = liblayout-builder.la liblayout.la $(LDADD)
%C%_test_layout_LDADD = liblayout.la $(LDADD)
%C%_test_store_LDADD = libxlator-layout.la $(LDADD)
%C%_test_trace_LDADD = libxlator-layout.la $(LDADD)
