# `make soak` takes about half an hour, and leaves its plot in build/soak/. For a short trial: SOAK_FLAGS='--scale 0.05'.
.PHONY: soak
soak:
	@scripts/install-packages.sh build test
	@scripts/install-dotnet.sh peers
	@+$(REMAKE) all
	PYTHONPATH=tests/live:tests/bench /usr/bin/python3 tests/soak/soak.py $(SOAK_FLAGS)
