# Tests in QEMU guests. `make test` runs the same cases on the two older kernels.

.PHONY: test-kernels

test-kernels: ## Run the guest tests on Linux 6.1, 6.12 and Debian's newest (KERNELS=, CASES= pick)
	@deploy/install-deps build test
	@scripts/as-caller $(SUBMAKE) $(BUILD)/flamewell
	@BUILD=$(BUILD) KERNELS='$(or $(KERNELS),6.1 6.12 newest)' node tests/run.js vm/guests
