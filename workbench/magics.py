"""The `%%shader` cell magic."""

import argparse
from typing import Any, NoReturn

from workbench.errors import ArgumentError, WorkbenchError
from workbench.settings.backends import LANGUAGES, OPTIMIZE_LEVELS, TARGET_ENVS
from workbench.system.processes import split_command


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ArgumentError(f"{message}\n{self.format_usage().strip()}")


def _parser() -> _Parser:
    parser = _Parser(prog="%%shader", add_help=False)
    parser.add_argument("name")
    parser.add_argument("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("-P", dest="parameters", action="append", metavar="NAME=VALUE")
    parser.add_argument("-I", dest="include_dirs", action="append", metavar="FOLDER")
    parser.add_argument("--optimize", choices=OPTIMIZE_LEVELS)
    parser.add_argument("--target-env", choices=TARGET_ENVS)
    parser.add_argument("--language", choices=LANGUAGES)
    parser.add_argument("--hlsl-16bit", action="store_true", default=None)
    parser.add_argument("--entry")
    return parser


def register(shell: Any) -> None:
    def shader(line: str, cell: str) -> Any:
        """Compile the cell, register it, and put it in a variable of the same name.

        %%shader NAME [-D NAME=VALUE] [-P NAME=VALUE] [-I FOLDER] [--optimize LEVEL]
                      [--target-env ENV] [--language LANGUAGE] [--hlsl-16bit] [--entry NAME]

        -P makes the cell a template with that parameter.
        """
        from workbench.registries.registry import registry
        from workbench.runnables.compiling import compile
        from workbench.runnables.shader import Shader
        from workbench.shader.macros import parse_assignments

        try:
            how = vars(_parser().parse_args(split_command(line)))
            how["defines"] = parse_assignments(how["defines"])
            how["parameters"] = how["parameters"] and parse_assignments(how["parameters"])
            # The magic's own line counts, so that errors give the line that the editor shows.
            made = registry.register(compile("\n" + cell, **how), replace=True)
        except (WorkbenchError, ValueError) as fault:
            message = str(fault)
            fault._render_traceback_ = lambda: [message]  # type: ignore[union-attr]
            raise
        # A variable that holds something else is the user's, and is left alone.
        name, held = made.name, shell.user_ns.get(made.name, made)
        if not isinstance(held, Shader):
            print(
                f"The variable {name} holds a {type(held).__name__}, and was left alone. "
                f"The shader is wb.registry[{name!r}]."
            )
        elif name.isidentifier():
            shell.user_ns[name] = made
        return made

    shell.register_magic_function(shader, "cell", "shader")
