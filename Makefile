# The everyday commands. Each installs what it is missing, and says so.
#
#   make                       the command, as build/conrod
#   make demo [MODEL=x.onnx]   build, run and time a model
#   make test                  the tests and the linters
#   make test-all              also the slow tests, the sanitizers, Arm and clean installs
#   make test-gpu-sanitized    the GPU tests under NVIDIA's memcheck and racecheck
#   make fuzz [MINUTES=30]     fuzz each parser for that long; FUZZ=onnx_model picks targets
#   make arm                   the command for 64-bit Arm, as build-arm/conrod and conrod-static
#   make test-arm              the tests for Arm, on an emulated Jetson Nano
#   make bench [BENCH=...]     time Conrod beside its peers; BENCH=--help lists the arguments
#   make wheel                 a wheel, in dist/
#   make format                lay out the sources as the linters want them

BUILD ?= build
JOBS ?= $(shell nproc)
MINUTES ?= 30
FUZZ ?= onnx_model engine_file sample_file text_file
VENV := .venv
BIN := $(VENV)/bin
# ONNX Runtime, which judges the tests, would otherwise report to its maker.
export ORT_DISABLE_TELEMETRY := 1

BUILD_PACKAGES := g++ cmake ninja-build libcli11-dev libfmt-dev libhwy-dev libprotozero-dev \
                  libre2-dev libstb-dev libxxhash-dev nlohmann-json3-dev node-dagre-layout \
                  zlib1g-dev
TEST_PACKAGES := chromium ffmpeg libgmock-dev libgtest-dev pkg-config python3-dev python3-venv
# Debian 12 and Ubuntu 24.04 have this release. Any later one will do.
CLANG ?= 19
SANITIZER_PACKAGES := clang-$(CLANG) libclang-rt-$(CLANG)-dev llvm-$(CLANG)
ARM_PACKAGES := cmake g++-aarch64-linux-gnu ninja-build qemu-user
ARM_LIBRARIES = $(filter-out g++ cmake ninja-build,$(BUILD_PACKAGES)) libgmock-dev libgtest-dev

CXX_FILES = $(shell find cmake examples include python src tests -regex '.*\.\(c\|cpp\|h\|hpp\|cu\|cuh\)')

ifndef MODEL
MODEL := examples/digits/digits.onnx
DEMO_INPUT := --input image=examples/digits/digits.npy
endif

.PHONY: all demo develop test test-all test-slow sanitized test-sanitized test-threads \
        test-gpu-sanitized fuzz arm test-arm bench lint format wheel build-packages test-packages
.NOTPARALLEL:

all: build-packages
	cmake -B $(BUILD) -G Ninja
	cmake --build $(BUILD) -j $(JOBS) --target conrod_cli conrod_c

demo: all
	$(BUILD)/conrod build "$(MODEL)" -o $(BUILD)/demo.conrod
	$(BUILD)/conrod run $(BUILD)/demo.conrod $(DEMO_INPUT) -o $(BUILD)/demo.npz
	$(BUILD)/conrod bench $(BUILD)/demo.conrod $(DEMO_INPUT)

develop: $(VENV)/installed
	cmake -B $(BUILD) -G Ninja -DCONROD_TESTS=ON -DCONROD_WERROR=ON -DCONROD_PYTHON=ON \
	      -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	cmake --build $(BUILD) -j $(JOBS)

test: develop
	ctest --test-dir $(BUILD) --output-on-failure
	PYTHONPATH="$(abspath $(BUILD))/python" $(BIN)/python -m pytest
	$(MAKE) --no-print-directory lint

lint: develop
	@echo clang-format && $(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/python scripts/tidy.py $(BIN)/clang-tidy $(BUILD)

test-all: test test-slow test-sanitized test-threads test-arm
	scripts/check-install.sh $(BUILD)

test-slow: develop
	PYTHONPATH="$(abspath $(BUILD))/python" $(BIN)/python -m pytest tests/slow

sanitized: test-packages
	@scripts/install-packages.sh $(SANITIZER_PACKAGES)
	cmake -B $(BUILD)-sanitized -G Ninja -DCONROD_TESTS=ON -DCONROD_SANITIZE=ON \
	      -DCMAKE_CXX_COMPILER=clang++-$(CLANG)
	cmake --build $(BUILD)-sanitized -j $(JOBS) --target conrod_tests fuzzers

test-sanitized: sanitized
	UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1 \
	    ctest --test-dir $(BUILD)-sanitized --output-on-failure

# Python itself is not instrumented, and ThreadSanitizer allows no threads after a fork.
test-threads: $(VENV)/installed
	cmake -B $(BUILD)-threads -G Ninja -DCONROD_PYTHON=ON -DCMAKE_BUILD_TYPE=Debug \
	      -DCMAKE_CXX_FLAGS_DEBUG="-O1 -g1 -fsanitize=thread" \
	      -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python"
	cmake --build $(BUILD)-threads -j $(JOBS) --target conrod_python
	PYTHONPATH="$(abspath $(BUILD))-threads/python" TSAN_OPTIONS=halt_on_error=1 \
	    OPENBLAS_NUM_THREADS=1 LD_PRELOAD="$$(c++ -print-file-name=libtsan.so)" \
	    $(BIN)/python -m pytest tests/python/test_concurrency.py --capture=sys -k "not forked"

test-gpu-sanitized: develop
	PYTHONPATH="$(abspath $(BUILD))/python" scripts/sanitize-gpu.sh $(BIN)/python

fuzz: sanitized develop
	PYTHONPATH="$(abspath $(BUILD))/python" $(BIN)/python tests/fuzz/seeds.py \
	    $(BUILD)-sanitized/corpus $(FUZZ)
	scripts/fuzz.sh $(BUILD)-sanitized $(MINUTES) $(JOBS) $(FUZZ)

arm: build-packages
	@scripts/install-packages.sh $(ARM_PACKAGES)
	@scripts/arm-sysroot.sh build-arm/sysroot $(ARM_LIBRARIES)
	cmake --preset aarch64
	cmake --build --preset aarch64 -j $(JOBS)

test-arm: all arm $(VENV)/installed
	cmake --build --preset aarch64 -j $(JOBS) --target conrod_tests fuzz_replay
	ctest --preset aarch64
	CONROD_NATIVE="$(abspath $(BUILD))/conrod" $(BIN)/python -m pytest tests/arm

bench: develop $(VENV)/bench-installed
	PYTHONPATH="$(abspath $(BUILD))/python" $(BIN)/python -m benchmarks $(BENCH)

wheel: build-packages
	scripts/build-wheel.sh

format: $(VENV)/installed
	@$(BIN)/clang-format -i $(CXX_FILES)
	$(BIN)/ruff format

build-packages:
	@scripts/install-packages.sh $(BUILD_PACKAGES)

test-packages:
	@scripts/install-packages.sh $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(VENV)/installed: requirements-dev.txt | test-packages
	@echo "Installing into $(VENV): what requirements-dev.txt lists"
	python3 -m venv $(VENV)
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt
	@touch $@

$(VENV)/bench-installed: benchmarks/requirements.txt | $(VENV)/installed
	@echo "Installing into $(VENV): what $< lists (several GB, most of it PyTorch)"
	$(BIN)/pip install --quiet --disable-pip-version-check -r requirements-dev.txt -r $<
	@touch $@
