# `make soak` takes about half an hour, and leaves its plot in build/soak/. For a short trial: SOAK_FLAGS='--scale 0.05'.
.PHONY: soak
soak:
	@scripts/install-packages.sh build test
	@scripts/install-dotnet.sh peers
	@+$(REMAKE) all
	PYTHONPATH=tests/live:tests/bench /usr/bin/python3 tests/soak/soak.py $(SOAK_FLAGS)

# `make soak-unload` attaches 2,000 times to each of six applications that unload plugins.
# `make soak-shares` takes an hour. For a short trial: SOAK_FLAGS='--minutes 2'.
.PHONY: soak-unload soak-shares
soak-unload soak-shares: soak-%:
	@scripts/install-packages.sh build test
	@scripts/install-dotnet.sh tests
	@+$(REMAKE) all
	PYTHONPATH=tests/live /usr/bin/python3 tests/soak/$*.py $(SOAK_FLAGS)
