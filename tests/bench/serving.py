"""On the demo's lab: a rerun and status beside a ping, and tokens a second beside the same vLLM started by hand."""

import os
import shlex
import sys
from dataclasses import replace
from statistics import median

import openai

from lab import Lab, client, demo, observe, timing, wait_for
from lab.targets import Targets

REQUESTS = 10
TOKENS = 64
# Not Ray, so that by hand it is one command a node.
SERVER = {"spark_executor": "native", "spark_max_model_len": 128}


def reruns(lab: Lab, targets: Targets) -> None:
    ping, rerun, status = timing.beside_a_ping(lab, [], ["--tags", "status"])
    calls = max(lab.play().module_calls.values())
    targets.hold(f"A rerun makes {calls} module calls a node", "at most 30", calls <= 30)
    targets.hold(
        f"It takes {rerun:.1f} s, {rerun / ping:.1f} times a ping of {ping:.1f} s", "5 times", rerun <= 5 * ping
    )
    targets.hold(f"status takes {status:.1f} s, {status / ping:.1f} times a ping", "4 times", status <= 4 * ping)


def speeds(lab: Lab) -> list[float]:
    with client.connect(lab) as server:

        def ask() -> None:
            server.completions.create(
                model="gpt2", prompt=demo.PROMPT, max_tokens=TOKENS, extra_body={"ignore_eos": True}
            )

        ask()
        return [TOKENS / timing.seconds(ask) for _ in range(REQUESTS)]


def answers(lab: Lab) -> bool:
    try:
        return bool(client.served(lab))
    except openai.APIError:
        return False


def by_hand(lab: Lab) -> list[float]:
    """The command and the environment that our units gave vLLM, with no gateway, guard, watchdog or firewall."""
    scripts = []
    for node in lab.nodes:
        (pid,) = observe.processes(node, "bin/vllm serve")
        words, env = (node.run(f"cat /proc/{pid}/{name}").stdout.split("\0")[:-1] for name in ("cmdline", "environ"))
        words = words[: words.index("--middleware")] if "--middleware" in words else words
        words += ["--host", "0.0.0.0", "--port", "8000"] if node is lab.leader else []
        scripts.append(f"systemd-run --unit=by-hand --collect --uid=spark-vllm env {shlex.join([*env, *words])}")
    lab.play(tags="stop")
    try:
        for node, script in zip(lab.nodes, scripts, strict=True):
            node.run(script)
        wait_for(lambda: answers(lab), "vLLM, started by hand", 400, interval=1)
        return speeds(lab)
    finally:
        for node in lab.nodes:
            node.run("systemctl kill --signal=KILL by-hand", check=False)


def main() -> int:
    targets = Targets()
    lab = Lab(replace(demo.SPEC, name=os.environ.get("LAB_NAME", demo.SPEC.name), variables=SERVER)).up()
    lab.play()
    reruns(lab, targets)
    ours, theirs = speeds(lab), by_hand(lab)
    spans = (f"{median(found):.1f} ({min(found):.1f} to {max(found):.1f})" for found in (ours, theirs))
    said = "Tokens a second: {} through our units, {} by hand".format(*spans)
    targets.hold(said, "our median no lower than the slowest by hand", median(ours) >= min(theirs))
    return targets.missed


if __name__ == "__main__":
    sys.exit(main())
