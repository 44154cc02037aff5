"""The metadata that all tables belong to, and the columns that many of them have."""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    MetaData,
)

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def id_column() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def by_age() -> Column[bool]:
    return required("by_age", Boolean, default=False, comment="it keeps its age when the inoculation is corrected")


def link(name: str, table: str, *, nullable: bool = False, **options: Any) -> Column[Any]:
    return Column(name, ForeignKey(f"{table}.id"), nullable=nullable, **options)
