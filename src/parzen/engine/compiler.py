"""Numba's compiler, arranged so that each piece of a loop is optimised once.

Left to itself, Numba optimises every function three times and makes machine code of it, and does all that again within
each caller. Here an inner function is only translated. Its entry point links all the pieces, and optimises the whole.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import types
from numba.core import codegen, compiler
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

# Threads that share an array would fight over its reference count, so loops keep none, and cannot allocate.
OPTIONS: dict[str, Any] = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}

_LEVEL = 2  # of optimisation; 3 makes no loop faster
_WRAPPER = "_ZN7cpython"  # how Numba starts the name of one

TEMPLATES: dict[Callable[..., Any], type[AbstractTemplate]] = {}
"""How Numba types a call of each inner function."""


class _Library(codegen.JITCodeLibrary):
    def _optimize_functions(self, ll_module: Any) -> None:
        """No function is optimised by itself."""


class _InnerLibrary(_Library):
    """Holds a function's LLVM for its callers."""

    def finalize(self) -> None:
        for library in dict.fromkeys(self._linking_libraries):
            self._final_module.link_in(library._get_module_for_linking(), preserve=True)
        self._finalized = True


class _EntryLibrary(_Library):
    """Holds an entry point, and the wrapper that unpacks its arguments from Python's objects."""

    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            if function.is_declaration or function.linkage == "internal":
                continue
            function.attributes.add("noinline")  # or the wrapper would hold a second copy of the loop
            if function.name.startswith(_WRAPPER):
                function.attributes.add("optnone")
        super().add_ir_module(ir_module)

    def _optimize_final_module(self) -> None:
        """The pieces are joined first, since LLVM's own order would optimise each of them before and after."""
        joining = llvm.create_new_module_pass_manager()
        joining.add_sroa_pass()
        joining.add_simplify_cfg_pass()
        joining.add_always_inliner_pass()
        joining.add_global_dead_code_eliminate_pass()
        joining.run(self._final_module, self._codegen._pass_builder(opt=_LEVEL))

        builder = self._codegen._pass_builder(opt=_LEVEL)
        builder.getModulePassManager().run(self._final_module, builder)


class EntryCompiler(compiler.Compiler):
    def compile_extra(self, func: Any) -> Any:
        self.state.library = _EntryLibrary(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)


def make_callable(function: Callable[..., Any], is_inlined: bool) -> None:
    """Let loops call this function. Python still can."""

    class Template(AbstractTemplate):
        key = function
        this = None  # the record, in a call of its method

        def generic(self, args: tuple, _: Any) -> Any:
            if self.this is None:
                return _translated(function, is_inlined, _general(args)).signature
            whole = _translated(function, is_inlined, (self.this, *_general(args))).signature
            return whole.replace(args=whole.args[1:], recvr=self.this)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        callee = _translated(function, is_inlined, signature.args)
        context.add_linking_libs([callee.library])
        return context.call_internal(builder, callee.fndesc, callee.signature, args)

    infer_global(function, types.Function(Template))
    TEMPLATES[function] = Template


def _general(args: tuple) -> tuple:
    """A constant argument gets no version of its own. LLVM folds it after inlining."""
    return tuple(types.unliteral(each) for each in args)


@cache
def _translated(function: Callable[..., Any], is_inlined: bool, args: tuple) -> Any:
    flags: Any = compiler.Flags()
    cpu_target.options.parse_as_flags(flags, {**OPTIONS, "no_cpython_wrapper": True, "forceinline": is_inlined})
    flags.no_compile = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _InnerLibrary(target.codegen(), function.__qualname__)
    return compiler.compile_extra(typing, target, function, args, None, flags, {}, library)
