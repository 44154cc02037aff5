"""What every start of the service does first. The process that the tests fork from does it once for all."""

import gc

import alembic.command  # noqa: F401
import plotly  # noqa: F401
import psycopg  # noqa: F401
import pytest  # noqa: F401

import softassay.service  # noqa: F401
from softassay.routing import routed_app

routed_app()
# A collection in a child would otherwise copy every page that it shares with this process.
gc.freeze()
