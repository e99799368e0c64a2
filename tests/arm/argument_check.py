"""A script for the node: the collection's check of a command line. Its arguments are the layout and the set-up."""

import json
import sys

from spark_vllm._core import codec
from spark_vllm._core.call import Call
from spark_vllm._core.layout import Layout
from spark_vllm._ops import start
from spark_vllm._schema.deployment import DEFAULT, Setup

start._PATIENCE_S *= 10  # for the emulator
layout, setup = (codec.decode(kind, json.loads(text)) for kind, text in zip((Layout, Setup), sys.argv[1:], strict=True))
print(start.check_arguments(Call(layout, ""), start.ProposedSetup(DEFAULT, setup)).skipped_because or "accepted")
