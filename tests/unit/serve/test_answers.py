"""The judge of answers, against a scripted model with faults that a real one cannot be made to have."""

import json
import math
import re
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from ansible_collections.dgx_spark.vllm.plugins.module_utils._core.errors import SparkError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes import answers
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.answers import Step, WrongAnswersError
from ansible_collections.dgx_spark.vllm.plugins.module_utils._runtime.probes.api import Api
from ansible_collections.dgx_spark.vllm.plugins.module_utils._schema.deployment import Flaw
from lab import goal

OTHER = 10**6


class Model:
    """Its tokens are words and marks. It copies what followed the last two where they first stood."""

    context, block, most, has_template = 262144, 2112, 99, True

    def __init__(self):
        self.words, self.salts, self.prompts, self.hits, self.chat = {}, {}, [], 0, []

    def tokenize(self, asked):
        text = asked.get("prompt") or f"user: {asked['messages'][0]['content']} assistant:"
        tokens = [self.words.setdefault(word, len(self.words)) for word in re.findall(r"\w+|\S", text)]
        return {"tokens": tokens, "count": len(tokens), "max_model_len": self.context}

    def likeliest(self, tokens, *, is_decoded, is_hit):
        at = next(at for at in range(len(tokens)) if tokens[at : at + 2] == tokens[-2:])
        return {[*tokens, 0][at + 2]: 0.9, OTHER: 0.05, OTHER + 1: 0.01}

    def choose(self, likeliest):
        return next(iter(likeliest))

    def complete(self, asked):
        tokens, salt = list(asked["prompt"]), asked["cache_salt"]
        assert len(tokens) + asked["max_tokens"] <= self.context
        hit = self.salts.get(salt, 0) // self.block * self.block
        self.prompts.append(len(tokens))
        for place in range(min(asked["max_tokens"], self.most)):
            likeliest = self.likeliest(tokens, is_decoded=place > 0, is_hit=hit > 0)
            tokens.append(self.choose(likeliest))
            listed = {f"token_id:{token}": p and math.log(p) for token, p in likeliest.items()}
            yield {"choices": [{"logprobs": {"tokens": [f"token_id:{tokens[-1]}"], "top_logprobs": [listed]}}]}
        self.salts[salt], self.hits = len(tokens), self.hits + hit


@pytest.fixture
def model():
    made = Model()

    class Handler(BaseHTTPRequestHandler):
        def answer(self, text):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

        def do_GET(self):
            labels = f'_block_size_resolved="True",block_size="{made.block}",mamba_block_size="99999"'
            self.answer(f"vllm:cache_config_info{{{labels}}} 1.0\nvllm:prefix_cache_hits_total {made.hits}\n")

        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path != "/tokenize":
                chunks = made.chat if "messages" in asked else made.complete(asked)
                self.answer("".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks))
            elif "messages" in asked and not made.has_template:
                self.send_error(500)
            else:
                self.answer(json.dumps(made.tokenize(asked)))

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        setup = goal.ranks(goal.plan(goal.sparks()))[0].setup
        made.api = Api(replace(setup, api_port=server.server_port, has_chat_template=True), str)
        made.verdict = answers.Judge(made.api).verdict
        yield made
        server.shutdown()


def bend(model, when, share):
    """Where `when` holds, this much of the probability goes to a wrong token."""

    def likeliest(tokens, **how):
        right = Model.likeliest(model, tokens, **how)
        if when(**how):
            right.update({next(iter(right)): 0.9 - share, OTHER: 0.05 + share})
        return dict(sorted(right.items(), key=lambda item: -item[1]))

    model.likeliest = likeliest


@pytest.mark.parametrize(
    ("context", "block", "prompt", "cached"),
    [(262144, 2112, 8442, 8448), (262144, 16, 2554, 2560), (1024, 128, 890, 896), (2048, 2112, 2024, 0)],
)
def test_a_sound_model_crosses_a_blocks_end_and_resumes_there(model, context, block, prompt, cached):
    model.context, model.block = context, block
    assert model.verdict() == answers.Verdict(
        f"agreed with a fresh prefill of {prompt} tokens to 0.0% ({cached} cached)", []
    )
    assert model.prompts == [4, prompt, prompt + 12, prompt + 11, prompt + 23]


@pytest.mark.parametrize("context", [5, 12, 32, 64])
def test_a_short_context_is_judged_by_its_logprobs_alone(model, context):
    model.context = context
    assert model.verdict().shown == "gave sound logprobs"


@pytest.mark.parametrize("change", [{"most": 1}, {"most": 7}, {"has_template": False}])
def test_short_answers_and_a_template_that_fails_are_no_flaw(model, change):
    vars(model).update(change)
    assert (model.verdict().shown.startswith("agreed"), model.verdict().warnings) == (True, [])


@pytest.mark.parametrize(
    ("likeliest", "flaw"),
    [
        ({1: None, 2: None}, Flaw.NOT_FINITE),
        ({1: 0.9, 2: math.nan}, Flaw.NOT_FINITE),
        (dict.fromkeys(range(5), 1 / 256), Flaw.FLAT),
    ],
)
def test_logprobs_that_no_trained_model_gives(model, likeliest, flaw):
    model.likeliest = lambda *_, **__: likeliest
    with pytest.raises(WrongAnswersError, match="vllm_serve_judge_answers=false") as error:
        model.verdict()
    assert error.value.flaw is flaw


def test_tokens_that_are_ruled_out_are_no_flaw_unless_one_is_taken():
    assert answers._step("token_id:1", {"token_id:1": 0.0, "token_id:2": -9999.0}) == Step(1, {1: 1, 2: 0})
    with pytest.raises(WrongAnswersError):
        answers._step("token_id:2", {"token_id:1": -9999.0, "token_id:2": -9999.0})


@pytest.mark.parametrize("where", ["is_decoded", "is_hit"])
@pytest.mark.parametrize(("share", "warned"), [(0.2, []), (0.3, ["[answers-differ]"]), (0.8, None)])
def test_only_a_gross_difference_fails(model, where, share, warned):
    bend(model, lambda **how: how[where], share)
    if warned is None:
        with pytest.raises(WrongAnswersError, match=r"\[answers-inconsistent\].*by 80% .* by 80%"):
            model.verdict()
    else:
        assert [warning.split()[0] for warning in model.verdict().warnings] == warned


def test_a_gross_difference_that_does_not_come_again_only_warns(model):
    bend(model, lambda is_hit, **_: is_hit and not model.hits, 0.8)
    (warning,) = model.verdict().warnings
    assert re.match(r"\[answers-differ\].*by 80% .* by 0%", warning)


def test_nonsense_that_repeats_itself_is_caught_where_it_begins(model):
    def likeliest(tokens, is_decoded, **how):
        is_stuck = is_decoded or tokens[-1] == OTHER
        return {OTHER: 0.99, 1: 0.001} if is_stuck else Model.likeliest(model, tokens, is_decoded=False, **how)

    model.likeliest = likeliest
    with pytest.raises(WrongAnswersError, match="answers-inconsistent"):
        model.verdict()


def test_wrongly_accepted_drafts_are_caught_although_their_logprobs_are_right(model):
    model.choose = lambda _: OTHER
    with pytest.raises(WrongAnswersError, match="answers-inconsistent"):
        model.verdict()


def test_a_model_that_forgets_the_beginning_only_warns(model):
    model.likeliest = lambda *_, **__: {OTHER: 0.3, 1: 0.1}
    (warning,) = model.verdict().warnings
    assert warning.startswith("[recall-missed] It did not recite a list from the start of a prompt of 8442 tokens.")


def test_tokens_outside_the_other_list_count_as_little_as_they_can():
    one, other = Step(1, {1: 0.1, 2: 0.09}), Step(3, {3: 0.1, 4: 0.09})
    assert answers.difference(one, other) == pytest.approx(0.01)


@pytest.mark.parametrize(
    ("chunk", "shown"),
    [
        ({"error": {"message": "more than the allowed 0 logprobs", "code": 400}}, "refused the requests"),
        ({"choices": [{"logprobs": None}]}, "gave no logprobs"),
    ],
)
def test_what_a_server_cannot_give_is_skipped(model, chunk, shown):
    model.complete = lambda _: [chunk]
    assert model.verdict().shown.startswith(shown)


def test_a_failure_is_not_skipped(model):
    model.complete = lambda _: [{"error": {"message": "engine dead", "code": 500}}]
    with pytest.raises(SparkError, match="engine dead"):
        model.verdict()


def call(index=0, **function):
    return {"choices": [{"delta": {"tool_calls": [{"index": index, "function": function}]}}]}


@pytest.mark.parametrize(
    ("chunks", "warned"),
    [
        (
            [call(name="get_weather"), call(arguments='{"city": "Li'), call(arguments='sbon, PT"}'), call(1, name="x")],
            "",
        ),
        ([call(name="get_weather", arguments="{}")], "it called 'get_weather {}'"),
        ([call(name="get_weather", arguments="[\x1b")], r"it called 'get_weather [\x1b'"),
        ([call(name="other", arguments='{"city": "Lisbon"}')], "it called 'other"),
        ([{"choices": [{"delta": {"content": "<tool_call>", "tool_calls": None}}]}], "it made no call"),
        ([{"error": {"message": "no tools", "code": 500}}], "no tools"),
    ],
)
def test_a_tool_call_must_have_its_arguments_and_a_miss_only_warns(model, chunks, warned):
    model.chat = chunks
    verdict = answers.tool_call_verdict(model.api, lambda: None)
    assert verdict.shown == ("" if warned else "called a tool")
    assert [warned in warning for warning in verdict.warnings] == [True] * bool(warned)


@pytest.mark.parametrize(
    ("args", "gives"),
    [("", True), ("--logprobs-mode raw_logprobs", True), ("--logprobs_mode=raw_logits", False)],
)
def test_logits_are_not_taken_for_logprobs(args, gives):
    assert goal.ranks(goal.plan(goal.sparks(), vllm_serve_args=args))[0].setup.gives_logprobs is gives
