"""NumPy in place of the Triton kernels that vLLM calls at each step, for `--worker-extension-cls`.

vLLM needs Triton's build for CPUs, which has no wheel, and Triton's interpreter takes many times as long as
the model. These do the same for one plain attention cache, whichever back end and drafts the server has.
Other kernels, such as the penalties', stay with the interpreter.
"""

import numpy as np
import torch
from vllm.triton_utils.dispatcher import register_kernels

PACKAGE = "vllm.v1.worker.gpu"
KERNELS = {}


class Extension:
    def init_worker_extension(self):
        from vllm.v1.worker.gpu import block_table, structured_outputs
        from vllm.v1.worker.gpu.sample import logit_bias, sampler, states
        from vllm.v1.worker.gpu.spec_decode import rejection_sampler
        from vllm.v1.worker.gpu.spec_decode.ngram import speculator

        register_kernels(KERNELS)
        block_table.BlockTables.gather_block_tables = gather_block_tables
        block_table.BlockTables.compute_slot_mappings = compute_slot_mappings
        structured_outputs.StructuredOutputsWorker.apply_grammar_bitmask = apply_grammar_bitmask
        logit_bias.apply_logit_bias = with_plain_biases(logit_bias.apply_logit_bias)
        states.apply_temperature = apply_temperature
        sampler.gumbel_sample = sample
        rejection_sampler.rejection_sample = verify
        speculator.NgramGPUSpeculator.propose = propose_ngrams


def kernel(name):
    """It gets the kernel's positional arguments, with arrays for tensors."""

    def add(function):
        def launch(*arguments, **_):
            function(*(each.numpy() if isinstance(each, torch.Tensor) else each for each in arguments))

        KERNELS[f"{PACKAGE}.{name}"] = launch

    return add


def spans(slots, bounds):
    """Each request's place in the batch, its slot, and where its positions start and end."""
    bounds = bounds.tolist()
    return zip(range(len(slots)), slots.tolist(), bounds, bounds[1:], strict=False)


@kernel("buffer_utils._apply_write_kernel")
def _(out, stride, rows, starts, contents, ends, groups):
    assert groups is None
    for row, start, first, last in zip(rows, starts, [0, *ends], ends, strict=False):
        out.reshape(-1)[row * stride + start :][: last - first] = contents[first:last]


@kernel("input_batch._prepare_prefill_inputs_kernel")
def _(inputs, following, _stride, lookahead, slots, bounds, tokens, _width, prefill, computed):
    for _, slot, start, end in spans(slots, bounds):
        if computed[slot] < prefill[slot]:
            rest = tokens[slot, computed[slot] : prefill[slot]]
            inputs[start:end][: len(rest)] = rest[: end - start]
            ahead = rest[end - start :][:lookahead]
            following[:, slot] = [*ahead, *[0] * (lookahead - len(ahead))]


@kernel("input_batch._prepare_pos_seq_lens_kernel")
def _(positions, lengths, slots, bounds, computed, _most):
    lengths[len(slots) :] = 0
    for row, slot, start, end in spans(slots, bounds):
        lengths[row] = computed[slot] + end - start
        positions[start:end] = range(computed[slot], lengths[row])


@kernel("input_batch._combine_sampled_and_draft_tokens_kernel")
def _(inputs, slots, last, bounds, lengths, prefill, drafts, _stride, logit_bounds, logit_places):
    for row, slot, start, end in spans(slots, logit_bounds):
        count, stop = end - start, bounds[row + 1]
        logit_places[start:end] = range(stop - count, stop)
        if lengths[row] > prefill[slot]:
            if lengths[row] - count >= prefill[slot]:
                inputs[stop - count] = last[slot, 0]
            inputs[stop - count + 1 : stop] = drafts[slot, : count - 1]


@kernel("input_batch._expand_idx_mapping_kernel")
def _(slots, slot_of_logit, place_of_logit, bounds):
    for _, slot, start, end in spans(slots, bounds):
        slot_of_logit[start:end], place_of_logit[start:end] = slot, range(end - start)


@kernel("input_batch._get_num_sampled_and_rejected_kernel")
def _(sampled, rejected, lengths, bounds, slots, prefill):
    is_decoding = lengths[: len(slots)] >= prefill[slots]
    sampled *= is_decoding
    rejected[:] = (np.diff(bounds[: len(slots) + 1]) - sampled) * is_decoding


@kernel("input_batch._post_update_kernel")
def _(slots, computed, last, tally, _a, new, _b, counts, rejected, bounds, tokens, _c, total, *drafts):
    received, kept, _ = drafts
    for row, slot in enumerate(slots.tolist()):
        if slot < 0:
            continue
        if received is not None:
            kept[slot] = received[row]
        for token in new[row, : counts[row]].tolist():
            last[slot] = tokens[slot, total[slot] : total[slot] + 1] = token
            total[slot] += 1
            if tally is not None and tally.size:
                tally[slot, token] += 1
        computed[slot] += (0 if bounds is None else bounds[row + 1] - bounds[row]) - rejected[row]


@kernel("spec_decode.rejection_sampler._gather_draft_sampled_kernel")
def _(drafts, positions, inputs, all_positions, logit_places, slots, places, prefill, _count):
    positions[:] = all_positions[logit_places]
    drafts[:] = np.where((places > 0) & (positions - places < prefill[slots]), -1, inputs[logit_places])


def gather_block_tables(self, idx_mapping, num_reqs_padded, num_computed_tokens=None):
    (table,), (out,) = self.block_tables, self.input_block_tables
    out.zero_()[: len(idx_mapping)] = table.gpu[idx_mapping]
    return (out[:num_reqs_padded],)


def compute_slot_mappings(self, idx_mapping, query_start_loc, positions, num_tokens_padded):
    (table,), (size,), (out,) = self.block_tables, self.block_sizes, self.slot_mappings.numpy()
    slots = np.repeat(idx_mapping.numpy(), np.diff(query_start_loc.numpy()[: len(idx_mapping) + 1]))
    blocks, offsets = np.divmod(positions.numpy()[: len(slots)], size)
    out[: len(slots)], out[len(slots) :] = table.gpu.numpy()[slots, blocks] * size + offsets, -1
    return self.slot_mappings[:, :num_tokens_padded]


def apply_grammar_bitmask(self, logits, input_batch, grammar_req_ids, grammar_bitmask):
    from xgrammar import apply_token_bitmask_inplace

    bounds, masks = input_batch.cu_num_logits_np, torch.from_numpy(grammar_bitmask.copy())
    for first, request in zip(range(0, len(masks), self.mask_stride), grammar_req_ids, strict=True):
        row = input_batch.req_ids.index(request)
        rows = logits[bounds[row] : bounds[row + 1]]
        apply_token_bitmask_inplace(rows, masks[first : first + len(rows)])


def with_plain_biases(original):
    def apply_logit_bias(logits, slots, positions, allowed, _, counts, tokens, biases, least, *more):
        if allowed[slots].any() or (positions + 1 < least[slots]).any():
            return original(logits, slots, positions, allowed, _, counts, tokens, biases, least, *more)
        for row, slot in zip(logits.numpy(), slots.tolist(), strict=True):
            row[tokens.numpy()[slot, : counts[slot]]] += biases.numpy()[slot, : counts[slot]]

    return apply_logit_bias


def apply_temperature(logits, slots, temperatures):
    logits /= temperatures[slots].where(temperatures[slots] > 0, 1)[:, None]


def sample(logits, slots, temperatures, seeds, positions, **_):
    """The noise follows from the seed and the position, as vLLM's does."""
    tokens = []
    for row, slot, position in zip(logits, slots.tolist(), positions.tolist(), strict=True):
        scores = row.float().numpy()
        if temperatures.numpy()[slot]:
            random = np.random.default_rng([int(seeds[slot]) % 2**64, position])
            with np.errstate(divide="ignore"):
                scores = scores - np.log(-np.log(random.random(len(scores), np.float32)))
        tokens.append(scores.argmax())
    return torch.tensor(tokens)


def verify(logits, _, drafts, bounds, positions, slots, of_logit, _places, heat, seeds, most, *_a, **_b):
    """Sample at each position, and stop after the first token that is not the draft's."""
    chosen, drafts = sample(logits, of_logit, heat, seeds, positions).tolist(), drafts.tolist()
    tokens, counts = np.zeros((len(slots), most + 1), np.int64), np.zeros(len(slots), np.int32)
    for row, _, start, end in spans(slots, bounds):
        last = next((at for at in range(start, end - 1) if chosen[at] != drafts[at + 1]), end - 1)
        counts[row] = last + 1 - start
        tokens[row, : counts[row]] = chosen[start : last + 1]
    return torch.from_numpy(tokens), torch.from_numpy(counts)


def propose_ngrams(self, input_batch, *_, **__):
    """What followed the latest place that ends as the context does. The last token fills up the draft."""
    states, drafts = self.req_states, self.drafts.numpy()
    for row, slot in enumerate(input_batch.idx_mapping_np):
        context = states.all_token_ids.gpu.numpy()[slot, : max(states.total_len.gpu[slot], 1)]
        drafts[row] = context[-1]
        for size in range(min(self.max_n, len(context) - 1), self.min_n - 1, -1):
            windows = np.lib.stride_tricks.sliding_window_view(context[:-1], size)
            if len(found := np.flatnonzero((windows == context[-size:]).all(axis=1))):
                following = context[found[-1] + size :][: drafts.shape[1]]
                drafts[row, : len(following)] = following
                break
    return self.drafts[: input_batch.num_reqs]
