# `make install` and `make uninstall` (PREFIX, DESTDIR), `make deb`, and the texts that come from the tables.
PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),/etc,$(PREFIX)/etc)
UNITDIR ?= $(PREFIX)/lib/systemd/system

INSTALLED_PROGRAM = $(DESTDIR)$(BINDIR)/dotprof
INSTALLED_UNIT = $(DESTDIR)$(UNITDIR)/dotprof.service
INSTALLED_DROP_IN = $(DESTDIR)$(DATADIR)/dotprof/perf-paranoid.conf
INSTALLED_USER = $(DESTDIR)$(PREFIX)/lib/sysusers.d/dotprof.conf
INSTALLED_MAN = $(DESTDIR)$(DATADIR)/man/man1/dotprof.1
INSTALLED_COMPLETION = $(DESTDIR)$(DATADIR)/bash-completion/completions/dotprof
INSTALLED_CONFIG = $(DESTDIR)$(SYSCONFDIR)/dotprof/config.json

.PHONY: install uninstall deb docs
all: build/dotprof.1 build/dotprof.bash

build/reference: $(patsubst %.c,build/obj/%.o,$(wildcard scripts/reference/*.c)) build/libdotprof.a
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(PROJECT_LIBS) -o $@

build/dotprof.1: build/reference
	@$< man >$@

build/dotprof.bash: build/reference
	@$< bash >$@

# Rewrites the part of docs/commands.md that follows its marker.
docs: build/reference
	sed '/^<!-- make docs/q' docs/commands.md >build/commands.md
	$< markdown >>build/commands.md
	mv build/commands.md docs/commands.md

install: all
	install -D -m 755 build/dotprof "$(INSTALLED_PROGRAM)"
	install -D -m 644 build/dotprof.1 "$(INSTALLED_MAN)"
	install -D -m 644 build/dotprof.bash "$(INSTALLED_COMPLETION)"
	install -D -m 644 systemd/dotprof.sysusers "$(INSTALLED_USER)"
	install -D -m 644 systemd/perf-paranoid.conf "$(INSTALLED_DROP_IN)"
	install -D -m 644 systemd/dotprof.service.in "$(INSTALLED_UNIT)"
	sed -i 's|@BINDIR@|$(BINDIR)|; s|@SYSCONFDIR@|$(SYSCONFDIR)|' "$(INSTALLED_UNIT)"
	test -e "$(INSTALLED_CONFIG)" || install -D -m 644 systemd/config.json "$(INSTALLED_CONFIG)"
	@echo "To run it as a service: systemd-sysusers && systemctl enable --now dotprof"

# The configuration and the history stay.
uninstall:
	rm -f "$(INSTALLED_PROGRAM)" "$(INSTALLED_MAN)" "$(INSTALLED_COMPLETION)" "$(INSTALLED_USER)" "$(INSTALLED_UNIT)"
	rm -f "$(INSTALLED_DROP_IN)"

# Debian's tools clean the tree and write beside it, so they get a copy.
DEB_DIR := build/deb
deb:
	@scripts/install-packages.sh build deb
	rm -rf $(DEB_DIR)/source $(DEB_DIR)/dotprof_* $(DEB_DIR)/dotprof-dbgsym_*
	mkdir -p $(DEB_DIR)/source
	cp -R $(filter-out build node_modules,$(wildcard *)) $(DEB_DIR)/source
	cd $(DEB_DIR)/source && MAKEFLAGS= dpkg-buildpackage --build=binary --no-sign --no-check-builddeps
	@ls $(DEB_DIR)/dotprof_*.deb
