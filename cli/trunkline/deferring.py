"""Puts off the import of a module that a library imports at once, and may never use."""

import sys
from _thread import RLock
from importlib.util import find_spec, module_from_spec


def defer(name: str) -> None:
    """The module runs when an attribute is first read. With `importlib.util.LazyLoader`, `import name` would run it.

    A package's submodules can be imported without running it. While it runs, another thread may find a function whose
    helpers are not defined yet: so defer nothing that two threads may begin to use at once.
    """
    if name in sys.modules or not (spec := find_spec(name)) or not spec.loader:
        return
    module, loaders, lock = module_from_spec(spec), [spec.loader], RLock()

    def run_for(attribute: str) -> object:
        with lock:
            if loaders:
                loader = loaders.pop()
                try:
                    loader.exec_module(module)
                except BaseException:
                    loaders.append(loader)  # it may have lacked only a file descriptor
                    raise
                return getattr(module, attribute)
        return object.__getattribute__(module, attribute)

    vars(module)["__getattr__"] = run_for
    sys.modules[name] = module
    package, _, last = name.rpartition(".")
    if package:
        setattr(sys.modules[package], last, module)
