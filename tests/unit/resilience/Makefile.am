check_PROGRAMS += \
	%D%/test_coding \
	%D%/test_heat
%C%_test_coding_LDADD = libresilience.la $(LDADD)
%C%_test_heat_LDADD = libresilience.la $(LDADD)
