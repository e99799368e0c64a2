"""--tags tune on real vLLM, with faults that are done to its trials from outside."""

import json

import pytest

from lab import client, observe, states, wait_for

pytestmark = pytest.mark.release

FOLDER = "/etc/spark-vllm/deployments/default"
MINUTES = 12
WELL = ("present", "faster")
# A twentieth of the time, for at most two minutes.
THROTTLE = "for _ in $(seq 120); do kill -STOP {0} && sleep 0.95 && kill -CONT {0} && sleep 0.05 || break; done"


def read(node, path):
    return json.loads(node.output(f"cat {path} || echo {{}}"))


def slots(lab):
    held = (read(node, f"{FOLDER}/slots.json") for node in lab.nodes)
    return [(one["active"], one["good"], one["previous"]) for one in held]


def wait_for_trial(lab, number, phase):
    """Until so many trials are over, and the next one is in this phase. Returns a rank of it."""

    def rank():
        held, running = read(lab.leader, f"{FOLDER}/tune.json"), state(lab)
        is_due = len(held.get("trials", ())) == number and held["begun"][-1:] == [running.get("setup")]
        return is_due and running["phase"] == phase and list(observe.processes(lab.leader, observe.RANK))

    return wait_for(rank, f"trial {number} to be {phase}", 400, interval=0.3)[0]


def state(lab):
    return read(lab.leader, "/run/spark-vllm/deployments/default/vllm.json")


@pytest.fixture(scope="module")
def before(lab):
    lab.write_inventory(states.for_a_tune(lab.folder, spark_tune_minutes=MINUTES))
    lab.play()
    lab.leader.run(f"rm -f {FOLDER}/tune.json")
    yield slots(lab)
    lab.leader.run(f"rm -f {FOLDER}/tuned.json")


def test_with_its_run_and_its_job_killed_the_present_set_up_comes_back(lab, before):
    run = lab.launch(tags="tune")
    wait_for_trial(lab, 1, "loading")
    said = run.kill().stdout
    assert f"takes up to {MINUTES} min" in said
    assert "The model answers no client meanwhile" in said
    assert observe.status(lab)["health"] == "tuning"
    lab.leader.run("systemctl kill --signal=KILL spark-job-tune-default")
    wait_for(lambda: slots(lab) == before and state(lab).get("phase") == "serving", "the present set-up", 300)
    assert lab.play().changed == []


def test_a_tune_survives_a_crash_a_crawl_and_a_killed_run(lab, before):
    """The trials are n-gram lookup, a pipeline and the native executor. On CPUs, a pipeline is the faster split."""
    run = lab.launch(tags="tune")
    lab.leader.run(f"kill -KILL {wait_for_trial(lab, 1, 'loading')}")
    run.kill()
    lab.leader.run(THROTTLE.format(wait_for_trial(lab, 3, "serving")))
    print(lab.play(tags="tune").stdout)

    report = json.loads((lab.folder / "sparks-tune.json").read_text())
    assert [trial["verdict"] for trial in report["trials"][:4]] == ["present", "failed", "faster", "slower"]
    assert report["minutes"] <= MINUTES
    assert report["winner"]["changes"] == ["pipeline"]
    assert "pipeline-parallel-size: 2" in (lab.folder / "sparks-tune.md").read_text()
    assert client.served(lab)
    assert [(active == good, previous) for active, good, previous in slots(lab)] == [(True, before[0][1])] * 2

    services = observe.services(lab)
    assert (lab.play().changed, observe.services(lab)) == ([], services)
    assert "tuned   --pipeline-parallel-size 2" in lab.play(tags="plan").stdout


def test_rollback_undoes_the_tune(lab, before):
    said = lab.play(tags="rollback,status").stdout
    assert "Back to the earlier set-up: openai-community/gpt2 on spark-01, spark-02" in said
    assert "--pipeline-parallel-size: 2 -> " in said
    assert "rolled back to an earlier set-up" in said
    assert [good for _, good, _ in slots(lab)] == [before[0][1]] * 2
    # The nodes note the new setting, for status, and restart nothing.
    services, changed = observe.services(lab), lab.play(variables={"spark_use_tuned": False}).changed
    assert ({task for _, task in changed}, observe.services(lab)) == ({"Put the planned policy in force"}, services)


def test_a_short_tune_of_a_slow_model_spends_its_time_on_trials(lab, before):
    """With the default prompts and answers, and a context that has room for a long round."""
    lab.write_inventory({"spark_max_model_len": 1024, "spark_tune_minutes": MINUTES, "spark_use_tuned": True})
    lab.leader.run(f"rm -f {FOLDER}/tune.json {FOLDER}/tuned.json")
    lab.play()
    print(lab.play(tags="tune").stdout)
    report = json.loads((lab.folder / "sparks-tune.json").read_text())
    present, *others = (trial for trial in report["trials"] if not trial["is_repeat"])
    assert len([trial for trial in others if trial["verdict"] not in ("failed", "unfinished")]) >= 3
    assert (report["minutes"] <= MINUTES, report["context_tokens"] > 200) == (True, True)
    assert all(trial["other_tokens_per_second"] for trial in (present, *others) if trial["verdict"] in WELL)
