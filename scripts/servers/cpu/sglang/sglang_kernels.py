"""Torch in place of the kernels with which SGLang checks drafts on a CPU. Their package has no wheel for one.

They serve SGLang's own n-gram drafts too, so they take any tree.
"""

import torch


def assign_req_to_token_pool_cpu(rows, table, starts, ends, slots, width):
    sizes = (ends - starts).tolist()
    for row, start, part in zip(rows, starts, slots[: sum(sizes)].split(sizes), strict=True):
        table[row, start : start + len(part)] = part


def assign_extend_cache_locs_cpu(rows, table, starts, ends, slots, width):
    found = torch.cat([table[row, start:end] for row, start, end in zip(rows, starts, ends, strict=True)])
    slots[: len(found)] = found


def fill_accept_out_cache_loc_cpu(accepted, slots, out):
    found = slots[accepted[accepted >= 0].long()]
    out[: len(found)] = found


def reconstruct_indices_from_tree_mask(mask, lengths, positions, index, children, siblings, count, width):
    from sglang.srt.speculative.ngram_worker import _derive_tree_links

    positions[:] = (lengths[:, None] + mask.view(count, width, width).sum(2) - 1).flatten()
    index[:] = torch.arange(count * width).view(count, width)
    children[:], siblings[:] = _derive_tree_links(mask.numpy(), count, width)


def verify_tree_greedy_cpu(predicts, accept_index, accept_token_num, candidates, target_predict, **links):
    """From the root, go on to the child that is the model's own token."""
    tables = (links[f"retrive_{name}"] for name in ("index", "next_token", "next_sibling"))
    trees = zip(*(table.tolist() for table in (candidates, target_predict, *tables)), strict=True)
    for row, (drafts, chosen, index, children, siblings) in enumerate(trees):
        node, depth = 0, 0
        while node >= 0:
            accept_index[row, depth], accept_token_num[row] = index[node], depth
            predicts[index[node]] = token = chosen[node]
            node, depth = children[node], depth + 1
            while node >= 0 and drafts[node] != token:
                node = siblings[node]
