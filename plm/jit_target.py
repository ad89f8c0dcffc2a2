"""A numba target that makes code as good as its CPU target's, in a fraction of the time.

numba optimises every function, its own small helpers included, and makes machine code for it; then it does
both again inside each caller. Here only a function that Python calls gets either, once, with its callees.
"""

from collections import Counter
from functools import cached_property
from typing import Any

import llvmlite.binding as llvm
from numba.core import codegen, compiler, ir, lowering, target_extension, typed_passes, types
from numba.core.compiler_machinery import PassManager, register_pass
from numba.core.datamodel import default_manager, models
from numba.core.dispatcher import Dispatcher
from numba.core.registry import CPUTarget, cpu_target

from plm.memory import collector_paused

_NAME = "plm"


class _Library(codegen.JITCodeLibrary):
    """The LLVM code of one function and its callees. It becomes machine code only if Python can call it."""

    _is_entry = False

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout
        self._is_entry |= module.name == "wrapper"  # the code that unpacks Python's arguments
        # These passes only shrink the code that each caller copies, and drop paired reference counts.
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_simplify_cfg_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if not self._is_entry:
            return
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = llvm.Linkage.internal
        # A first run proves that loop counters are not negative; without it, loops would gather and scatter.
        passes, builder = self._codegen._module_pass_manager(opt=1, loop_vectorize=False, slp_vectorize=False)
        passes.run(self._final_module, builder)
        super()._optimize_final_module()

    def _finalize_final_module(self) -> None:
        if self._is_entry or self._disable_inspection:  # the second is set in code from the cache
            super()._finalize_final_module()
        self._finalized = True


class _Codegen(codegen.JITCPUCodegen):
    _library_class = _Library

    def __init__(self) -> None:
        vars(self).update(vars(cpu_target.target_context.codegen()))  # so both targets share one engine

    def set_env(self, name: str, env: Any) -> None:
        if self._engine.is_symbol_defined(name):
            super().set_env(name, env)


class _WholeTuple(models.TupleModel):
    """A named tuple that a call passes as one value. numba would pass seven or more for each array in it."""

    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def _tuple_model(manager: Any, kind: Any) -> Any:
    is_ours = kind.instance_class.__module__.startswith("plm.")  # others' cached code expects numba's way
    return (_WholeTuple if is_ours else models.TupleModel)(manager, kind)


default_manager.register(types.NamedTuple, _tuple_model)


class _Lower(lowering.Lower):
    """Borrows each argument that is never assigned to: it needs neither a copy nor a reference count."""

    def init(self) -> None:
        super().init()
        assigned = [each for block in self.blocks.values() for each in block.find_insts(ir.Assign)]
        counts = Counter(each.target.name for each in assigned)
        self._borrowed = {
            each.target.name
            for each in assigned
            if isinstance(each.value, ir.Arg)
            and counts[each.target.name] == 1
            and self.typeof(each.target.name) == self.fndesc.argtypes[each.value.index]
            and not self.generator_info
        }
        self._singly_assigned_vars |= self._borrowed

    def lower_assign(self, kind: Any, assignment: Any) -> Any:
        if assignment.target.name in self._borrowed:
            return self.fnargs[assignment.value.index]
        return super().lower_assign(kind, assignment)

    def delvar(self, name: str) -> None:
        if name not in self._borrowed:
            super().delvar(name)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "plm_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> bool:
        state.flags = state.own_flags
        return super().run_pass(state)


class _Pipeline(compiler.CompilerBase):
    def _compile_core(self) -> Any:
        # numba compiles its helpers, such as `max`, again for each set of flags that a caller has.
        self.state.own_flags = self.state.flags
        self.state.flags = flags = self.state.flags.copy()
        flags.forceinline, flags.release_gil, flags.no_cpython_wrapper = False, False, True
        return super()._compile_core()

    def define_pipelines(self) -> list[PassManager]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [
            (_Lowering if step is typed_passes.NativeLowering else step, name) for step, name in passes.passes
        ]
        passes.finalize()
        return [passes]


class _Processor(target_extension.CPU):
    """numba files its targets under classes, and gives this one all that it has for the CPU."""


class _Target(CPUTarget):
    typing_context = cpu_target.typing_context

    @cached_property
    def target_context(self) -> Any:
        return cpu_target.target_context.subtarget(_internal_codegen=_Codegen(), target=_Processor)


class Compiled(Dispatcher):
    """A function that is compiled for this target, as are the parts of numba that it calls."""

    targetdescr = _Target(_NAME)

    def __init__(self, function: Any, options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "no_cfunc_wrapper": True}
        super().__init__(function, options.pop("locals", {}), options, _Pipeline)

    def compile(self, sig: Any) -> Any:
        with target_extension.target_override(_NAME), collector_paused():
            return super().compile(sig)


def _jit(**options: Any) -> Any:
    options.pop("cache", None)
    return lambda function: Compiled(function, options)


target_extension.target_registry[_NAME] = _Processor
target_extension.dispatcher_registry[_Processor] = Compiled
target_extension.jit_registry[_Processor] = _jit
