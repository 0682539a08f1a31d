# `make incidents` plays 24 incidents and 5 healthy cases, keeps their histories in build/incidents/, and checks
# `dotprof diagnose` on them. I='gc-* cpu-regex' picks some. INCIDENT_FLAGS takes `--runtime 9` and `--scale 0.3`.
I := *
INCIDENTS = set -f; PYTHONPATH=tests/live /usr/bin/python3 tests/incidents/incidents.py

.PHONY: incidents incidents-ask incidents-show

incidents:
	@scripts/install-packages.sh build test
	@scripts/install-dotnet.sh tests
	@+$(REMAKE) all
	@$(INCIDENTS) play $(I) $(INCIDENT_FLAGS)

# These two ask about the kept histories: for the table, and for each whole diagnosis.
incidents-ask incidents-show: incidents-%: build/dotprof
	@$(INCIDENTS) $* $(I)
