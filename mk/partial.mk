# Lets the program link until the HTTP server and the page are in.
LDFLAGS += -Wl,--warn-unresolved-symbols,-z,lazy
