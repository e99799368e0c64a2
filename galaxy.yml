---
# `make dist` adds the repository's address, which Galaxy requires.
namespace: dgx_spark
name: vllm
version: 0.2.0
readme: README.md
authors:
  - The dgx_spark.vllm contributors
description: Turns NVIDIA DGX Sparks into one bare-metal vLLM server.
license:
  - GPL-3.0-or-later
tags:
  - infrastructure
  - linux
  - networking
  - nvidia
  - vllm
dependencies: {}
build_ignore:
  - "*.env"
  - "*-doctor.*"
  - "*-bench.*"
  - "*-tune.*"
  - "*-fit.json"
  - "*-recipes.json"
  - "*-monitoring"
  - "*.pem"
  - "*.tar.gz"
  - .*
  - Makefile
  - ansible.cfg
  - collections
  - molecule
  - pyproject.toml
  - run
  - sparks.ini
  - tests
  - tools
