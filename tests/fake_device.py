"""Accelerators for machines that have none: `fake:0` and `fake:1`.

Their tensors hold real CPU numbers. As on a GPU, devices do not mix and numpy cannot read them; as on Apple's
MPS, there is no float64. Importing this changes torch for good, so it takes a process of its own.
"""

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("fake")
aten = torch.ops.aten
CPU = torch.device("cpu")
# As on CUDA, their indices may be on the CPU.
INDEXING = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default, aten._index_put_impl_.default)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values, device=None, requires_grad=False):
        if isinstance(values, OnDevice):  # accelerate builds parameters so
            return torch.nn.Parameter(values, requires_grad)
        if values.dtype == torch.float64:
            raise TypeError(f"{device} has no float64")
        shape = values.shape, values.stride(), values.storage_offset()
        tensor = cls._make_wrapper_subclass(cls, *shape, dtype=values.dtype, device=device)
        tensor.values_ = values
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})

    def __setattr__(self, name, value):
        super().__setattr__(name, value)
        if name == "data":
            self.values_ = value.values_

    def __repr__(self):
        return f"{self.values_} on {self.device}"

    def tolist(self):
        return self.values_.tolist()

    def untyped_storage(self):
        return self.values_.untyped_storage()

    def data_ptr(self):
        return self.values_.data_ptr()


def run(operation, args, kwargs):
    given = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    indices = args[1] if operation in INDEXING else ()
    free = [*indices, *(tensor for tensor in given if tensor.ndim == 0)]
    devices = {t.device for t in given if t.device != CPU or not any(t is other for other in free)}
    if len(devices) > 1 and operation is not aten.copy_.default:
        raise RuntimeError(f"{operation} got tensors on {' and '.join(sorted(map(str, devices)))}")
    device = kwargs.get("device") or (given[0].device if len(devices) > 1 else next(iter(devices), CPU))
    if device.type == "fake":
        device = torch.device("fake", device.index or 0)
        kwargs = kwargs | {"device": CPU} if "device" in kwargs else kwargs
    args, kwargs = tree_map(lambda leaf: getattr(leaf, "values_", leaf), (args, kwargs))
    result = operation(*args, **kwargs)
    if device.type != "fake":
        return result

    def wrapped(leaf):
        changed = (t for t in given if getattr(t, "values_", None) is leaf and operation._schema.is_mutable)
        return next(changed, OnDevice(leaf, device)) if isinstance(leaf, torch.Tensor) else leaf

    return tree_map(wrapped, result)


class Factories(TorchDispatchMode):
    """For operations that make a tensor on a device out of none that is there."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        return run(operation, args, kwargs or {})


class Literals(TorchFunctionMode):
    """These build a tensor from a list, out of sight of the dispatcher."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.Tensor.__getitem__, torch.Tensor.__setitem__) and args[0].device != CPU:
            index = args[1] if type(args[1]) is tuple else (args[1],)
            index = tuple(torch.tensor(part) if isinstance(part, list) else part for part in index)
            values = (v if torch.is_tensor(v) else torch.tensor(v, dtype=args[0].dtype) for v in args[2:])
            args = (args[0], index, *values)
        if function is torch.Tensor.new_tensor:
            function, kwargs, args = (
                torch.tensor,
                {"dtype": args[0].dtype, "device": args[0].device},
                args[1:],
            )
        if function in (torch.tensor, torch.as_tensor) and (device := kwargs.pop("device", None)):
            return function(*args, **kwargs).to(device)
        return function(*args, **kwargs)


def install():
    """For the rest of this thread."""
    torch.__future__.set_swap_module_params_on_conversion(True)  # keeps tied weights tied, as on a GPU
    torch.autograd.set_multithreading_enabled(False)
    # The devices share the CPU's random numbers, and have no memory to free.
    torch.fake.get_rng_state = torch.fake.set_rng_state = torch.accelerator.empty_cache = lambda *_: None
    Factories().__enter__()
    Literals().__enter__()
