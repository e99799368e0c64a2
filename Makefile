# Each target installs what it needs. All but check, docs, dist, lock and test-reference need root: see docs/testing.md.

# The distribution's Python first: it is built with optimisations that one from pyenv lacks.
usable = $(1) -c 'import sys, ensurepip; sys.exit(sys.version_info < (3, 11))'
PYTHON ?= $(shell $(call usable,/usr/bin/python3) 2> /dev/null && echo /usr/bin/python3 || echo python3)
export PATH := $(CURDIR)/.venv/bin:$(PATH)

VENV := .venv/.installed
scenarios = $(sort $(patsubst molecule/%/,%,$(dir $(1))))
# These go on with the nodes that the vllm scenario leaves, so that vLLM is compiled once.
# In this order each can begin with the server that the last one leaves.
SERVING := exposure monitoring faults delivery switch many upgrade
OTHERS := $(filter-out default vllm ring $(SERVING),$(call scenarios,$(wildcard molecule/*/lab.yml)))
MARKED := not release
TIMES := .lab/times.log
# Two targets at once, since each spends much of its time waiting. The second one's output comes last.
beside = mkdir -p .lab; $(MAKE) --keep-going $(2) > .lab/$(2).log 2>&1 & $(MAKE) --keep-going $(1); first=$$?; \
  wait $$!; second=$$?; cat .lab/$(2).log; [ $$first$$second = 00 ]
scripts = missed=; for script in $(1)/$(or $(BENCH),[a-z]*).py; do \
  echo "==> $$script"; VLLM="$(VLLM)" PYTHONPATH=collections:molecule python $$script || missed="$$missed $$script"; \
  done; [ -z "$$missed" ] || { echo "Failed, or missed a target:$$missed"; exit 1; }

.PHONY: help demo check test test-full test-release test-serving test-others test-gateway test-upstream test-gpu test-reference bench docs lock lock-vllm
.PHONY: test-arm test-recipes test-source
.PHONY: bench-gpu lab-host lab-image lab-down vm-image dist test-publishing test-monitoring
.NOTPARALLEL:

help: ## this list
	@awk -F ':.*## ' '/^[a-z%-]+:.*## / { printf "make %-16s %s\n", $$1, $$2 }' Makefile

demo: lab-host ## serve gpt2 from two lab nodes, and leave them up
	@tools/lab demo

check: $(VENV) ## linters, types and unit tests
	ruff check .
	ruff format --check .
	mypy
	lint-imports --no-cache
	yamllint --strict .
	ANSIBLE_COLLECTIONS_PATH=$(CURDIR)/collections ansible-lint --offline
	antsibull-docs lint-collection-docs --plugin-docs --skip-rstcheck .
	python tools/generate_docs.py --check
	pytest -q

test: lab-host ## check, and the quick scenario
	@$(call beside,check,scenario-default)

test-full: lab-image ## every other scenario, but for the tests marked release
	@$(call beside,test-serving,test-others); passed=$$?; cat $(TIMES); rm $(TIMES); exit $$passed
	tools/lab down vllm
	@[ -z "$(MARKED)" ] || echo "Not run here: make test-release has the tests marked release, the scenario ring, test-source, test-arm, tests/upstream and tests/vm."

test-release: lab-image ## before a release: all scenarios in whole, the source builds, Arm, and Soft-RoCE in a VM
	@$(MAKE) test-full MARKED=
	@$(MAKE) scenario-ring
	@$(call beside,test-upstream,vm-image)
	pytest -v tests/vm
	@$(MAKE) test-source PROFILE=modern
	@$(MAKE) test-source PROFILE=legacy
	@$(MAKE) test-arm

test-serving: scenario-vllm $(SERVING:%=scenario-%)

# The serving chain is the longer one, so it gets the cores first.
test-others:
	@nice -n 5 $(MAKE) --keep-going test-gateway test-monitoring test-publishing test-recipes $(OTHERS:%=scenario-%)

test-gateway: lab-host
	pytest -q tests/gateway

test-publishing: $(VENV) .venv-galaxy/.installed ## Galaxy's importer and ansible-builder, on the tarball
	pytest -q tests/publishing

test-monitoring: lab-host
	pytest -q tests/monitoring

test-recipes: lab-host
	pytest -q tests/source/test_recipes.py

test-source: lab-image ## the role's build of PROFILE (modern) for a GB10, with a few kernels; WHOLE=1 compiles all
	WHOLE="$(WHOLE)" pytest -v -s tests/source/test_$(or $(PROFILE),modern).py

test-arm: lab-host ## each locked release on an emulated Spark; VLLM= names versions
	VLLM="$(VLLM)" pytest -v -s tests/arm

test-upstream: $(VENV)
	pytest -v tests/upstream

scenario-%: lab-host ## one scenario
	@began=$$(date +%s); PYTEST_ADDOPTS="-m '$(MARKED)'" molecule test --scenario-name $*; passed=$$?; \
	  mkdir -p .lab; echo "Scenario $*: $$(($$(date +%s) - began)) s" | tee -a $(TIMES); exit $$passed

test-gpu: $(VENV) ## the default release on this machine's NVIDIA GPU; VLLM= names other versions or venvs, ONLY=words picks tests
	VLLM="$(VLLM)" pytest -v -s tests/gpu -k "$(ONLY)"

bench-gpu: $(VENV) ## the speed targets that need this machine's NVIDIA GPU; it takes VLLM and BENCH too
	@$(call scripts,tests/bench/gpu)

test-reference: $(VENV) ## compare with the samples in the folder SPARK_REFERENCE_DATA
	pytest -q tests/reference

bench: lab-host ## each speed target beside its baseline; BENCH=name picks one
	@$(call scripts,tests/bench)

docs: $(VENV) ## write the generated pages anew
	python tools/generate_docs.py

dist: override export REPOSITORY := $(value REPOSITORY)
dist: $(VENV) ## the tarball for Galaxy, from the last commit; REPOSITORY= gives the public address
	@python tools/dist.py

lock: $(VENV) ## pin the development tools anew
	for folder in tests tests/publishing; do \
	  uv pip compile --quiet --upgrade --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
	  $$folder/requirements.in --output-file $$folder/requirements.txt || exit; done

lock-vllm: $(VENV) ## lock vLLM's release VERSION, read its wheel for the planner, and try it on Arm
	PYTHONPATH=collections python tools/lock_release.py $(VERSION)
	PYTHONPATH=collections python tools/remote_code_facts.py
	$(if $(filter --facts-only,$(VERSION)),,$(MAKE) test-arm VLLM=$(VERSION))

lab-down: lab-host ## remove every lab's nodes, networks and files
	tools/lab down --all
	rm -rf .lab

lab-image: lab-host
	tools/lab image

vm-image: lab-host
	PYTHONPATH=molecule nice python -c 'from lab_vm import image; image.ensure()'

lab-host:
	@tools/prepare-lab-host
	@$(MAKE) --no-print-directory --silent $(VENV)

$(VENV): tests/requirements.txt
	@$(call usable,$(PYTHON)) || \
	  { echo "The tools need Python 3.11 or later, with venv (apt: python3-venv). Name one with PYTHON=."; exit 1; }
	@echo "==> Installing the development tools in .venv (1 minute, once)"
	@test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	@.venv/bin/pip install --quiet --disable-pip-version-check --require-hashes --requirement $<
	@touch $@

.venv-galaxy/.installed: tests/publishing/requirements.txt | $(VENV)
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --disable-pip-version-check --no-compile --require-hashes --requirement $<
	@touch $@
