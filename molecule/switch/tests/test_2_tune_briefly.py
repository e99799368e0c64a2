"""The shortest tune that starts another set-up on real vLLM. test_3_tune.py has whole ones."""

import json

from lab import client, observe, states

MINUTES = 3
FOLDER = "/etc/spark-vllm/deployments/default"


def test_a_short_tune_measures_another_set_up_and_leaves_the_model_serving(lab):
    lab.write_inventory(states.for_a_tune(lab.folder, spark_tune_minutes=MINUTES))
    lab.play()
    try:
        print(lab.play(tags="tune").stdout)
        present, other, *_ = json.loads((lab.folder / "sparks-tune.json").read_text())["trials"]
        assert (present["verdict"], present["changes"], len(other["changes"])) == ("present", [], 1)
        assert min(present["tokens_per_second"], other["tokens_per_second"]) > 0
        services = observe.services(lab)
        assert client.served(lab)
        assert (lab.play().changed, observe.services(lab)) == ([], services)
    finally:
        for node in lab.nodes:
            node.run(f"rm -f {FOLDER}/tune.json {FOLDER}/tuned.json")
