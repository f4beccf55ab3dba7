PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(DROPOFF_DATA)
PREFIXES := 24000000
CREDIT := Trained on Moreira-Matias, Ferreira and Mendes-Moreira, Taxi Service Trajectory - \
Prediction Challenge, ECML PKDD 2015, UCI Machine Learning Repository, data set 339, CC BY 4.0.

# The tests start hundreds of interpreters, which should not each compile the source again.
unexport PYTHONDONTWRITEBYTECODE

LOOP := setup.py runtime/engine/loop.py runtime/engine/loop.pxd

.PHONY: build test-uncompiled fuzz demo serve test dev lint browser test-hosts test-client test-oldest test-gpu-wheel model

demo: .venv/.runtime
	$(BIN)/python -m runtime.predict examples/trips.csv

serve: .venv/.serve
	$(BIN)/python -m runtime.serve --demo

test: dev
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses 2 --dist loadfile

dev: .venv/.dev

# Compiles an edited loop, sooner than the install that the other targets would run.
build:
	$(BIN)/python setup.py --quiet build_ext --inplace

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The loop as it runs where there is no compiler.
test-uncompiled: dev
	DROPOFF_UNCOMPILED=1 $(BIN)/python -m pytest -q -p no:cacheprovider \
		tests/runtime/engine tests/runtime/test_reference.py tests/runtime/fleet/test_fleet.py

# A long run of the loop's fuzz tests under AddressSanitizer, in a copy. It needs GCC.
fuzz: dev
	rm -rf build/fuzz && mkdir -p build/fuzz && git ls-files | tar -cT - | tar -xC build/fuzz
	cd build/fuzz && CFLAGS=-fsanitize=address LDFLAGS=-fsanitize=address \
		../../$(BIN)/python setup.py --quiet build_ext --inplace && ldd runtime/engine/loop-* | grep asan
	cd build/fuzz && LD_PRELOAD="$$(gcc -print-file-name=libasan.so) libstdc++.so.6" \
		ASAN_OPTIONS=detect_leaks=0 PYTHONMALLOC=malloc DROPOFF_FUZZ_ROUNDS=5000 \
		../../$(BIN)/python -m pytest -q -s tests/runtime/engine/test_loop.py

# A client generated from the service's OpenAPI description.
test-client: dev
	cd examples/typescript && npm ci --ignore-scripts --no-audit --no-fund
	$(BIN)/python -m pytest -q -p no:cacheprovider tests/runtime/service/generated_client.py

browser: dev examples/browser/node_modules
	$(BIN)/python -m export runtime/models/porto.onnx --standalone -o examples/browser/porto.onnx
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory examples/browser

# The standalone graph in a real browser, in Node.js and from C.
test-hosts: dev examples/browser/node_modules .venv-c
	ONNXRUNTIME=$(CURDIR)/.venv-c $(BIN)/python -m pytest tests/export/test_hosts.py

examples/browser/node_modules: examples/browser/package-lock.json
	cd examples/browser && npm ci --ignore-scripts --no-audit --no-fund

# The real server, for the tests of road times. Its programs need no Python of their own.
.venv-osrm: | $(BIN)/python
	$(BIN)/pip install --quiet --target $@ --no-deps --only-binary :all: --python-version 3.12 osrm-bindings==26.10.0

.venv-c:
	micromamba create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge "onnxruntime-cpp=*=*cpu"

# The runtime's tests, on the oldest libraries that pyproject.toml admits.
test-oldest: .venv-oldest/.done
	.venv-oldest/bin/python -m pytest -q -p no:cacheprovider tests/runtime

# The GPU build runs without NVIDIA's libraries, and must then fall back or fail cleanly.
test-gpu-wheel: .venv-gpu/.done
	.venv-gpu/bin/python -m pytest -q -p no:cacheprovider tests/runtime/engine tests/runtime/commands

# Rebuilds the bundled model and its reference vectors. The bits depend on the CPU and the threads.
# A stopped run goes on, but only with the same code and data, after which its folder is named.
model: RUN = runs/porto-$(shell $(BIN)/python benchmarks/fingerprint.py $(DATA)/porto-train.csv)-$(PREFIXES)
model: dev
	OMP_NUM_THREADS=1 $(BIN)/python -m training.train $(DATA)/porto-train.csv --out $(RUN) --resume \
		--recipe distilled --prefixes $(PREFIXES) --device cpu --timezone Europe/Lisbon --credit "$(CREDIT)"
	$(BIN)/python -m export $(RUN) -o runtime/models/porto.onnx
	$(BIN)/python -m reference.write_vectors runtime/models/porto.onnx > reference/porto-vectors.json

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.runtime: pyproject.toml $(LOOP) | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.serve: pyproject.toml $(LOOP) | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[serve]"
	touch $@

# Not quiet, as PyTorch's CUDA build is a download of about 3 GB.
.venv/.dev: pyproject.toml $(LOOP) | $(BIN)/python
	$(BIN)/pip install --editable ".[dev]"
	touch $@

LIBRARIES_oldest := onnxruntime==1.20.0 numpy==1.26.0 click==8.2.1 duckdb==1.1.0 msgspec==0.19.0 polyline==2.0.0 shapely==2.1.0
LIBRARIES_gpu := onnxruntime-gpu click duckdb msgspec polyline shapely

.venv-%/.done: Makefile
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile $(LIBRARIES_$*) tzdata pytest hypothesis
	touch $@
