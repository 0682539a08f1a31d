# The C++ demangler. It has no pkg-config file.
PROJECT_LIBS += -liberty
