"""SGLang's launcher, with attention over a tree of drafts. Its plain torch back end has none.

Each process that the server spawns imports this module too.
"""

import runpy

import torch
from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend as Backend

extend = Backend._run_sdpa_forward_extend
begin = Backend.init_forward_metadata


def init_forward_metadata(self, batch):
    begin(self, batch)
    self.trees = []
    if batch.forward_mode.is_target_verify():
        width, table = batch.spec_info.draft_token_num, self.req_to_token_pool.req_to_token
        masks = batch.spec_info.custom_mask.view(-1, width, width)
        for row, length, mask in zip(batch.req_pool_indices, batch.seq_lens.tolist(), masks, strict=True):
            self.trees.append(
                (table[row, : length + width], torch.cat([mask.new_ones(width, length), mask], 1))
            )


def attend(self, queries, out, keys, values, *more, scaling, enable_gqa, **named):
    if not self.trees:
        return extend(
            self, queries, out, keys, values, *more, scaling=scaling, enable_gqa=enable_gqa, **named
        )
    parts = zip(self.trees, queries.chunk(len(self.trees)), out.chunk(len(self.trees)), strict=True)
    for (slots, mask), query, result in parts:
        heads = (each.transpose(0, 1)[None] for each in (query, keys[slots], values[slots]))
        found = torch.nn.functional.scaled_dot_product_attention(
            *heads, mask, scale=scaling, enable_gqa=enable_gqa
        )
        result[:] = found[0].transpose(0, 1)
    return out


Backend.init_forward_metadata, Backend._run_sdpa_forward_extend = init_forward_metadata, attend

if __name__ == "__main__":
    runpy.run_module("sglang.launch_server", run_name="__main__")
