"""All that we use of accelerate's private names: the hooks on a module that it has placed or offloaded."""

from types import MethodType

from accelerate.hooks import AlignDevicesHook, add_hook_to_module, remove_hook_from_module
from accelerate.utils import align_module_device
from torch import nn


def change_class(module: nn.Module, cls: type[nn.Module]) -> None:
    """Swap the class in place, which keeps tied weights, hooks and every reference to the module."""
    module.__class__ = cls
    # accelerate stores the bound forward on the instance, and leaves it there when its hook is removed.
    state = vars(module)
    stored = "_old_forward" if "_old_forward" in state else "forward"
    if isinstance(state.get(stored), MethodType):
        state[stored] = MethodType(cls.forward, module)


def stop_offloading(module: nn.Module) -> None:
    """Brings the module's own weights onto its device for good."""
    device = vars(module)["_hf_hook"].execution_device
    with align_module_device(module):
        loaded = {
            name: nn.Parameter(value.detach().clone(), value.requires_grad)
            for name, value in module.named_parameters(recurse=False)
        }
    remove_hook_from_module(module)
    for name, value in loaded.items():
        module.register_parameter(name, value)
    add_hook_to_module(module, AlignDevicesHook(execution_device=device))
