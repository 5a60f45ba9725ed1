"""The processor under the last vLLM that has `BatchUpdate`. Run by `scripts/test-engines`."""

from types import SimpleNamespace

import pytest
import torch
from vllm import SamplingParams
from vllm.exceptions import VLLMValidationError
from vllm.v1.sample import logits_processor as by_row
from vllm.v1.worker.gpu.sample import logits_processor as by_slot

from tests.processors.serving import model_config, serve_by_row

CLASS = "tokendex.processors.vllm:TokendexLogitsProcessor"


def test_rows_that_are_added_removed_moved_and_swapped():
    scheduler = SimpleNamespace(max_num_seqs=4)
    config = SimpleNamespace(model_config=model_config(), scheduler_config=scheduler, speculative_config=None)
    loaded = by_row.build_logitsprocs(config, torch.device("cpu"), False, False, [CLASS])
    processor = loaded.non_argmax_invariant[-1]
    assert type(processor).__name__ == "TokendexLogitsProcessor"
    serve_by_row(processor, SamplingParams, by_row.BatchUpdate, by_row.MoveDirectionality)


@pytest.mark.parametrize(
    "validate",
    [
        lambda params: by_row.validate_logits_processors_parameters([CLASS], params),
        lambda params: by_slot.build_custom_logits_processors_params_validator([CLASS])(params),
    ],
    ids=["BatchUpdate", "slots"],
)
def test_both_model_runners_load_the_class_and_refuse_a_bad_request(validate):
    validate(SamplingParams(extra_args={"tokendex_regex": "a"}))
    with pytest.raises(VLLMValidationError, match="position"):
        validate(SamplingParams(extra_args={"tokendex_regex": "("}))
