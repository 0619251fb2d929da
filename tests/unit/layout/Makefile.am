check_PROGRAMS += \
	%D%/test_layout
%C%_test_layout_LDADD = liblayout-builder.la liblayout.la $(LDADD)
