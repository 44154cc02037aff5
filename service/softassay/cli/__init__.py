"""The command line. Commands import what they need when they run, so that --help stays quick."""

import gc
import sys

import typer

from softassay.cli import (
    apply,
    drafting,
    exclusions,
    exports,
    formula_sensors,
    home,
    learn,
    lifecycle,
    opcua,
    people,
    plant,
    reports,
    review,
    simulated,
    storage,
    uploading,
)
from softassay.cli.common import ListCommand, say
from softassay.common.errors import UserError, cause_of
from softassay.store.closing import closing_databases
from softassay_models.errors import DataError, ModelFileError

app = typer.Typer(
    help="Soft sensors for fermenters and bioreactors.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    simulated.demo,
    drafting.init,
    home.serve,
    simulated.simulate,
    review.review,
    learn.train,
    apply.predict,
    learn.evaluate,
    apply.forecast,
    apply.explain,
    apply.convert,
    reports.report,
    home.replay,
    uploading.upload,
    exports.export,
    storage.backup,
    storage.restore,
    storage.move,
):
    app.command(cls=ListCommand)(command)
app.command("import", cls=ListCommand)(home.import_batches)
for command in (exclusions.exclude, exclusions.include, exclusions.exclusions, exports.backtest):
    lifecycle.model.command()(command)
app.command("formula", cls=ListCommand)(formula_sensors.write_formula)
lifecycle.model.command("formula", cls=ListCommand)(formula_sensors.deploy_formula)
lifecycle.model.command()(formula_sensors.coefficients)
app.add_typer(lifecycle.model, name="model")
app.add_typer(plant.plant, name="plant")
app.add_typer(people.user, name="user")
app.add_typer(people.token, name="token")
app.add_typer(opcua.opcua, name="opcua")


def main() -> None:
    # Imports make many objects that stay. At its usual threshold of 700, the collector searches them again and again.
    gc.set_threshold(50_000)
    try:
        with closing_databases():
            app()
    except (UserError, DataError, ModelFileError) as error:
        say(f"error: {error}")
        sys.exit(1)
    except OSError as error:
        say(f"error: {error.strerror}: {error.filename}" if error.filename else f"error: {error}")
        sys.exit(1)
    except Exception as error:
        from sqlalchemy.exc import OperationalError

        if not isinstance(error, OperationalError):
            raise
        say(f"error: the database is not available ({cause_of(error)}); nothing was changed")
        sys.exit(1)
