"""Where a compile worker starts."""

from typing import Any

from workbench.compiler.requests import RejectedError
from workbench.compiler.service import CompileService
from workbench.system.child import Service, serve


class _CompileWorker(Service):
    def open_compiler(self, *arguments: Any) -> None:
        service = CompileService(*arguments)
        self.call = lambda method, arguments: getattr(service, method)(*arguments)


def main(connection: int, parent: int) -> None:
    serve(_CompileWorker, connection, parent, (RejectedError,))
