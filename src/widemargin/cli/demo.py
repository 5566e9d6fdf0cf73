"""`widemargin demo`"""

import errno
import threading
import webbrowser
from typing import Any

import click

from widemargin.cli import options


@click.command()
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Any free one by default.",
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
@options.reading
def demo(port: int, no_browser: bool, options: Any) -> None:
    """Play with margins, kernels and penalties in the browser.

    The page is served to this machine only. The reading options apply to tables that it loads.
    """
    from widemargin.playground.server import serve

    def announce(address: str) -> None:
        click.echo(f"The playground is at {address} (Ctrl-C stops it)")
        if not no_browser:  # a browser in the terminal returns only when it is closed
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()

    try:
        serve(port, options, announce)
    except OSError as error:
        if error.errno not in (errno.EADDRINUSE, errno.EACCES):
            raise
        raise ValueError(
            f"Port {port} cannot be used: {error.strerror}. Give another --port, or none."
        ) from None
