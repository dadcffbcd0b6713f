"""Watches the size of the tensors that are made."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Largest(TorchDispatchMode):
    """Notes the most numbers that the result of any one operation holds."""

    numbers = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        for each in tree_leaves(result):
            if torch.is_tensor(each) and not each.is_sparse:
                self.numbers = max(self.numbers, each.untyped_storage().nbytes() // each.element_size())
        return result
