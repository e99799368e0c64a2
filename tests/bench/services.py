"""On the demo's lab: tokens a second through our services, beside the same vLLM started by hand.

Both are up at once and take turns. The one that waits has all its processes stopped, so neither pays for the other.
Our services' timers run on meanwhile, so their periodic work counts about twice.
"""

import os
import shlex
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import openai

from ansible_collections.dgx_spark.vllm.plugins.module_utils._host import resources
from lab import Lab, Node, client, demo, equivalence, observe, wait_for
from lab.equivalence import Round, Verdict
from lab.targets import Targets

ROUNDS, TOKENS, TURN_SECONDS = 7, 112, 0.3
SERVER = {
    # Not Ray, so that by hand it is one command a node.
    "spark_executor": "native",
    "spark_max_model_len": 128,
    # A supervisor that was stopped must not take its peer for lost.
    "vllm_serve_peer_seconds": 150,
}
OURS, BY_HAND = "spark-*.service", "by-hand.service"
PORT, MASTER_PORT = 18000, 18001
FIREWALL = "table inet spark_vllm"


def command_by_hand(node: Node) -> str:
    """The command and the environment that our unit gave vLLM, on other ports and with no guard."""
    (pid,) = observe.processes(node, "bin/vllm serve")
    words, env = (node.run(f"cat /proc/{pid}/{name}").stdout.split("\0")[:-1] for name in ("cmdline", "environ"))
    words[words.index("--master-port") + 1] = str(MASTER_PORT)
    if "--headless" not in words:
        words[words.index("--host") :] = ["--host", node.address, "--port", str(PORT)]
    return f"systemd-run --unit={BY_HAND} --collect --uid=spark-vllm env {shlex.join([*env, *words])}"


@contextmanager
def both_started(lab: Lab) -> Iterator[None]:
    """Our services and vLLM by hand, both in new processes."""
    commands = [command_by_hand(node) for node in lab.nodes]
    listens = f"systemctl is-active {BY_HAND} > /dev/null && ss --no-header --listening --tcp sport = {PORT}"
    try:
        for node, command in zip(lab.nodes, commands, strict=True):
            node.run(command)
        lab.play(tags="restart")
        wait_for(lambda: lab.leader.output(listens), "vLLM, started by hand", 400, interval=1)
        yield
    finally:
        for node in lab.nodes:
            node.run(f"systemctl kill --signal=KILL {BY_HAND}; systemctl stop {BY_HAND}", check=False)


class Server:
    """Runs only in its turns."""

    def __init__(self, lab: Lab, units: str, api: openai.OpenAI, firewall: str) -> None:
        self._lab, self._api, self._firewall = lab, api, firewall
        # From the host, since systemctl would blur a turn's ends.
        slices = [
            Path(resources.cgroup_of(resources.PROC / str(node.pid))).parent / "system.slice" for node in lab.nodes
        ]
        self._pids = [
            int(folder.name)
            for folder in resources.PROC.glob("[0-9]*")
            if (unit := Path(resources.cgroup_of(folder))).parent in slices and unit.match(units)
        ]
        assert self._pids, f"No process of {units} was found."

    def signal(self, number: int) -> None:
        for pid in self._pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def set_firewall(self) -> None:
        for node in self._lab.nodes:
            node.run(f"nft add {FIREWALL} '{{ {self._firewall} }}'")

    def answer(self) -> None:
        *_, last = self._api.completions.create(
            model="gpt2",
            prompt=demo.PROMPT,
            max_tokens=TOKENS,
            temperature=0,
            stream=True,
            stream_options={"include_usage": True},
            extra_body={"ignore_eos": True},
            # A kept connection would time out while its server is stopped.
            extra_headers={"Connection": "close"},
        )
        assert last.usage, last
        assert last.usage.completion_tokens == TOKENS, last


def a_round(ours: Server, theirs: Server) -> Round:
    """An answer from each, in turns that are shorter than this machine's changes of speed."""
    answers: dict[Server, Future[None]] = {}
    seconds = {ours: 0.0, theirs: 0.0}
    with ThreadPoolExecutor(2) as pool:
        while waiting := [one for one in seconds if one not in answers or not answers[one].done()]:
            for server in waiting:
                server.set_firewall()
                began = time.monotonic()
                server.signal(signal.SIGCONT)
                if server not in answers:
                    answers[server] = pool.submit(server.answer)
                wait([answers[server]], TURN_SECONDS)
                server.signal(signal.SIGSTOP)
                seconds[server] += time.monotonic() - began
    for answer in answers.values():
        answer.result()
    return Round(TOKENS / seconds[ours], TOKENS / seconds[theirs])


def measure_a_start(lab: Lab) -> list[Round]:
    with both_started(lab), client.connect(lab).with_options(max_retries=0, timeout=120) as gateway:
        direct = gateway.with_options(base_url=f"http://{lab.leader.address}:{PORT}/v1")
        ours, theirs = Server(lab, OURS, gateway, ""), Server(lab, BY_HAND, direct, "flags dormant;")
        services = observe.services(lab)
        try:
            ours.signal(signal.SIGSTOP)
            theirs.signal(signal.SIGSTOP)
            _warm_up, *rounds = (a_round(ours, theirs) for _ in range(1 + ROUNDS))
        finally:
            ours.signal(signal.SIGCONT)
            ours.set_firewall()
        assert observe.services(lab) == services, "A server restarted while it was measured."
    print("Ours/by hand:", *(f"{one.ours:.2f}/{one.theirs:.2f}" for one in rounds), flush=True)
    return rounds


def main() -> int:
    warnings.filterwarnings("ignore", "^deprecated$", DeprecationWarning)  # /v1/completions, which gpt2 needs
    targets = Targets()
    lab = Lab(replace(demo.SPEC, name=os.environ.get("LAB_NAME", demo.SPEC.name), variables=SERVER)).up()
    lab.play()
    *_, found = equivalence.compare(lambda: measure_a_start(lab))
    medians, (low, high) = found.medians, found.interval
    said = (
        f"Tokens a second: {medians.ours:.2f} through our services, {medians.theirs:.2f} by hand. The ratio is "
        f"{found.ratio:.3f} (95% interval {low:.3f} to {high:.3f}) after {len(found.starts)} starts: "
        f"{found.verdict.value}"
    )
    targets.hold(said, f"within {equivalence.MARGIN:.0%}", found.verdict is Verdict.WITHIN)
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
