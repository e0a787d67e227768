# Tests in QEMU guests. `make test` runs the same cases on the two older kernels.

.PHONY: test-kernels demo-gpu

test-kernels: ## Run the guest tests on Linux 6.1, 6.12 and Debian's newest (KERNELS=, CASES= pick)
	@deploy/install-deps build test
	@scripts/as-caller $(SUBMAKE) $(BUILD)/flamewell
	@BUILD=$(BUILD) KERNELS='$(or $(KERNELS),6.1 6.12 newest)' node tests/run.js vm/guests

demo-gpu: ## Record a GPU profile in a guest and serve it; needs no GPU (ARGS=...)
	@deploy/install-deps build test
	@scripts/as-caller $(SUBMAKE) $(BUILD)/flamewell
	@BUILD=$(BUILD) scripts/as-caller node tests/vm/demo.js $(abspath $(BUILD))/demo-gpu
	exec scripts/as-caller $(BUILD)/flamewell serve --no-collect --db $(BUILD)/demo-gpu/script/demo.db $(ARGS)
