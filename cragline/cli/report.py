"""cragline report"""

import time
from typing import Annotated, Literal

from typer import Option

from cragline.cli import options


def command(
    since: Annotated[str, Option(help="How far back, such as 30d or 12h.", metavar="AGE")] = "14d",
    by: Annotated[Literal["hour", "day", "week"] | None, Option(help="The trend's step.", show_default=False)] = None,
    top: Annotated[int, Option(min=1, help="How many unanswered questions and comments to list.")] = 10,
    store: options.Store = options.DEFAULT_STORE,
    tenant: options.Tenant = "default",
    all_tenants: options.AllTenants = False,
    as_json: options.Json = False,
) -> None:
    """Trends, drift and unanswered questions, from recorded runs and feedback."""
    from cragline.cli.output import out, plain, print_json
    from cragline.reports.report import report
    from cragline.reports.text import as_text

    start, whose = time.time() - options.seconds_in(since, flag="--since"), options.tenants(tenant, all_tenants)
    made = report(options.database(store), since=start, tenant=whose, by=by, top=top)
    if as_json:
        print_json(made.model_dump(mode="json"))
    else:
        out.print(plain(as_text(made)))
