# ADIOS2's plug-in interface differs with its build, so a site makes this against its own.
ADIOS2_FLAGS = $$(adios2-config --cxx-flags --cxx-libs)
adios2_headers = %D%/blocks.hh %D%/description.hh %D%/engine.hh %D%/stream.hh
adios2_sources = %D%/blocks.cc %D%/description.cc %D%/engine.cc %D%/reader.cc %D%/stream.cc %D%/writer.cc
EXTRA_DIST += $(adios2_headers) $(adios2_sources)
CLEANFILES += libspillway-adios2.so

# As one unit, since ADIOS2's headers take longer than all of it.
libspillway-adios2.so: $(adios2_headers) $(adios2_sources) libspillway-staging.la
	$(AM_V_GEN)printf '#include "%s"\n' $(adios2_sources) | \
	$(CXX) -std=c++17 -O2 -Wall -Werror -shared -fPIC $(SANITIZER_FLAGS) $(CXXFLAGS) -I$(srcdir) \
	    -o $@ -x c++ - -x none $(ADIOS2_FLAGS) -L.libs -lspillway-staging -ljansson -Wl,-z,defs
